#include "schedule/flag_files.h"

#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

static char *path_of(const char *directory, guint bit)
{
    if (bit == DRV_ALERT_CHANNELS)
        return g_strconcat(directory, "/blocked", NULL);
    return g_strconcat(directory, "/alerted.", drv_alert_channel_names[bit], NULL);
}

guint drv_job_flags_load(const char *directory)
{
    guint flags = 0;

    for (guint bit = 0; bit <= DRV_ALERT_CHANNELS; bit++) {
        g_autofree char *path = path_of(directory, bit);
        flags |= (guint)(access(path, F_OK) == 0) << bit;
    }
    return flags;
}

void drv_job_flags_set(const char *directory, guint flags)
{
    for (guint bit = 0; bit <= DRV_ALERT_CHANNELS; bit++) {
        g_autofree char *path = path_of(directory, bit);
        if ((flags >> bit & 1) && g_mkdir_with_parents(directory, 0700) == 0)
            drv_fd_close(open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0600));
    }
}

void drv_job_flags_unset(const char *directory, guint flags)
{
    for (guint bit = 0; bit <= DRV_ALERT_CHANNELS; bit++) {
        g_autofree char *path = path_of(directory, bit);
        if (flags >> bit & 1)
            unlink(path);
    }
}
