/* A kernel module whose /proc/target copies what is written into a 27-byte buffer, unchecked. */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/uaccess.h>

#define HARMLESS 64

/* The alignment pads it, so that the overflow hurts nothing. */
static char bad_string[27] __aligned(HARMLESS) __used __section(".data.target");
static char padding[HARMLESS] __aligned(HARMLESS) __used __section(".data.target");
static int writes __used;

static noinline ssize_t write_target(struct file *file, const char __user *bytes, size_t count,
                                     loff_t *at)
{
    char *into = bad_string;

    OPTIMIZER_HIDE_VAR(into);
    WRITE_ONCE(writes, writes + 1);
    return count > HARMLESS || copy_from_user(into, bytes, count) ? -EFAULT : count;
}

static noinline ssize_t read_target(struct file *file, char __user *bytes, size_t count, loff_t *at)
{
    msleep(1000);
    return count;
}

static const struct proc_ops operations = {.proc_read = read_target, .proc_write = write_target};

static int __init begin(void)
{
    return proc_create("target", 0666, NULL, &operations) ? 0 : -ENOMEM;
}

module_init(begin);
MODULE_DESCRIPTION("A target for contrace's tests");
MODULE_LICENSE("Dual BSD/GPL");
