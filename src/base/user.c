#include "base/user.h"

#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <unistd.h>

bool sudo_caller(uid_t *uid, gid_t *gid)
{
    guint64 user, group;

    if (geteuid() != 0 ||
        !g_ascii_string_to_unsigned(g_getenv("SUDO_UID") ?: "", 10, 0, UINT32_MAX - 1, &user,
                                    NULL) ||
        !g_ascii_string_to_unsigned(g_getenv("SUDO_GID") ?: "", 10, 0, UINT32_MAX - 1, &group,
                                    NULL))
        return false;
    *uid = user;
    *gid = group;
    return true;
}

bool become_sudo_caller()
{
    uid_t uid;
    gid_t gid;

    if (!sudo_caller(&uid, &gid))
        return true;
    const struct passwd *user = getpwuid(uid);
    if (user) {
        setenv("HOME", user->pw_dir, true);
        setenv("USER", user->pw_name, true);
        setenv("LOGNAME", user->pw_name, true);
    }
    return (user ? initgroups(user->pw_name, gid) : setgroups(0, NULL)) == 0 && setgid(gid) == 0 &&
           setuid(uid) == 0;
}
