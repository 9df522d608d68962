/* A commit in a Delta log, and the same bytes as the path of a file in a table. */
#include "fuzz.h"

#include "base/path.h"
#include "copy/execute/table_log.h"
#include "storage/local/local.h"
#include "table/delta/replay.h"
#include "table/files.h"
#include "table/hudi/timeline.h"

static gboolean take(json_t *action, gpointer replay, GError **error)
{
    return drv_delta_replay_take(replay, action, (gint64)json_object_size(action), error);
}

static void fuzz_path(const char *path)
{
    g_autofree char *order = drv_table_log_order(path), *root = drv_table_log_root(path);
    g_autofree char *below = drv_table_url_below("hdfs://old/t", path);

    g_assert(!order == !root && g_str_has_prefix(path, root ?: ""));
    g_assert(!below || drv_path_is_relative(below));
    g_free(drv_hudi_file_time(path, &(gboolean){0}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(DrvStorage) storage = drv_local_new();
    const DrvTablePlace place = {DRV_FORMAT_DELTA, .directory = {storage, "/t"}};
    g_autoptr(DrvTableState) state = drv_table_state_new(&place, &(DrvTableJob){.limits.memory = 1 << 26});
    g_autoptr(DrvDeltaReplay) replay = drv_delta_replay_new(state);
    g_auto(DrvJsonLines) lines = {.visit = take, .data = replay};
    g_autofree char *path = g_strndup((const char *)data, size);
    g_autoptr(GError) error = NULL;
    gboolean ok = TRUE;

    for (gsize at = 0, step = size % 97 + 10; ok && at < size; at += step)
        ok = drv_json_lines_feed(data + at, MIN(step, size - at), &lines, &error);
    if (ok && drv_json_lines_finish(&lines, &error))
        g_assert(drv_delta_replay_finish(replay, &error) == !error);
    fuzz_path(path);
    return 0;
}
