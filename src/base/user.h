/* The user on whose behalf contrace runs. */
#pragma once

#include <sys/types.h>

/* The user who called sudo, if there is one. */
bool sudo_caller(uid_t *uid, gid_t *gid);
/* Gives up root for that user. True too if there is none. */
bool become_sudo_caller();
