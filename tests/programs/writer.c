/* usage: programs-writer URL [KEY=VALUE]...
 * An ordered writer, for testing locks and markers. It locks URL, prints what the marker says, and then saves each
 * line of its input in the marker. It exits 4 where it meets or loses to another writer. */
#include "state/writer_lock.h"
#include "storage/location/location.h"

#include <stdio.h>

static const DrvFormat format = {"example", 1};

static gboolean say(const char *text)
{
    return puts(text) >= 0 && fflush(stdout) == 0;
}

static gboolean write_markers(const DrvLocation *location, GError **error)
{
    g_autoptr(DrvStateFolder) folder = drv_state_folder_new(location->storage, location->path, DRV_ENTRY_DIRECTORY);
    g_autoptr(DrvWriterLock) lock = drv_writer_lock_acquire(folder, error);
    g_autoptr(json_t) marker = lock ? drv_marker_load(folder, &format, error) : NULL;
    char line[256];

    if (!marker && !drv_error_is(*error, DRV_ERROR_NOT_FOUND))
        return FALSE;
    g_clear_error(error);
    for (gboolean said = say(drv_json_get_text(marker, "equals") ?: "nothing"); said && fgets(line, sizeof line, stdin);
         said = say("saved")) {
        g_autoptr(json_t) body = json_pack("{s:s}", "equals", g_strstrip(line));
        if (!drv_marker_save(lock, &format, body, error))
            return FALSE;
    }
    return TRUE;
}

int main(int count, char **arguments)
{
    g_autoptr(DrvConf) conf = drv_conf_new();
    g_auto(DrvLocation) location = {0};
    g_autoptr(GError) error = NULL;

    for (int i = 2; i < count; i++)
        drv_conf_define(conf, arguments[i], NULL);
    if (drv_location_open(&location, count > 1 ? arguments[1] : "", DRV_BARE_IS_LOCAL, conf, &error) &&
        write_markers(&location, &error))
        return 0;
    g_printerr("%s\n", error->message);
    return drv_error_is(error, DRV_ERROR_LOCKED) ? 4 : 1;
}
