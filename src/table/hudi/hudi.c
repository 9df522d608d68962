#include "table/hudi/hudi.h"

#include "base/path.h"
#include "base/retry.h"
#include "copy/execute/table_log.h"
#include "table/files.h"

#define PROPERTIES DRV_HUDI_FOLDER "/hoodie.properties"
#define NEWEST_VERSION 8
#define FIRST_WITH_LOG_TIMES 8      /* before it, a log file has the time of its base file */
#define PATIENCE (600 * DRV_SECOND) /* from when a plan was made */

static void free_hudi(gpointer data)
{
    DrvHudi *self = data;

    drv_hudi_timeline_clear(&self->timeline);
    drv_hudi_timeline_clear(&self->metadata_timeline);
    g_free(self);
}

static gboolean read_properties(DrvTableState *state, DrvHudi *self, GError **error)
{
    g_auto(DrvTableInput) input = {0};

    if (!drv_table_input_fetch(&input, state, PROPERTIES, error))
        return FALSE;
    g_autoptr(GBytes) bytes = drv_table_input_map(&input, state, error);
    if (!bytes)
        return drv_table_fail_reading(state->directory, PROPERTIES, error);
    g_autofree char *text = g_strndup(g_bytes_get_data(bytes, NULL) ?: "", g_bytes_get_size(bytes));
    g_autofree char *version = drv_text_capture("(?m)^hoodie\\.table\\.version=(\\d+)", text);
    g_autofree char *bootstrap = drv_text_capture("(?m)^hoodie\\.bootstrap\\.base\\.path=(\\S+)", text);
    g_autofree char *folder = drv_text_capture("(?m)^hoodie\\.timeline\\.path=(\\S+)", text);

    self->table_version = version ? g_ascii_strtoll(version, NULL, 10) : 0;
    if (bootstrap)
        return drv_table_refuse(error, "write its rows into a new table with Spark, and copy that",
                                "it is a bootstrapped Hudi table, whose rows lie in %s", bootstrap);
    if (self->table_version > NEWEST_VERSION)
        return drv_table_refuse(error, "stop its writers, and use drover copy",
                                "it has Hudi's table version %s, and drover knows those up to 8", version);
    if (folder && !g_str_equal(folder, "timeline"))
        return drv_table_refuse(error, "stop its writers, and use drover copy", "its hoodie.timeline.path is %s",
                                folder);
    return TRUE;
}

/* Plans are Avro without compression. Those of these actions list files to delete or to read by their URLs. */
static gboolean names_files(const DrvHudiInstant *plan, GBytes *bytes, const DrvTableState *state)
{
    static const char *const actions[] = {"clean", "rollback", "restore", NULL};
    g_autofree char *location = drv_table_url_below("/", state->location),
                    *path = g_strconcat("/", location, "/", NULL);
    const char *text = g_bytes_get_data(bytes, NULL) ?: "";
    gsize size = g_bytes_get_size(bytes);

    return memmem(text, size, path, strlen(path)) ||
           (g_strv_contains(actions, plan->action) && memmem(text, size, ":/", 2));
}

/* `*found` stays NULL if there is none. */
static gboolean find_pending_plan(DrvTableState *state, const DrvHudiTimeline *timeline, const DrvHudiInstant **found,
                                  GError **error)
{
    for (guint i = 0; i < timeline->instants->len && !*found; i++) {
        const DrvHudiInstant *plan = timeline->instants->pdata[i];
        g_auto(DrvTableInput) input = {0};
        if (!plan->is_requested || !drv_hudi_timeline_is_pending(timeline, plan->time))
            continue;
        if (!drv_table_input_fetch(&input, state, plan->path, error))
            return FALSE;
        g_autoptr(GBytes) bytes = drv_table_input_map(&input, state, error);
        if (!bytes)
            return drv_table_fail_reading(state->directory, plan->path, error);
        if (names_files(plan, bytes, state))
            *found = plan;
    }
    return TRUE;
}

/* The metadata table commits first, so it is listed between two listings of the table's timeline that agree. */
static gboolean list_timelines(DrvTableState *state, DrvHudi *self, gboolean *is_steady, GError **error)
{
    g_auto(DrvHudiTimeline) again = {0};

    drv_hudi_timeline_clear(&self->timeline);
    drv_hudi_timeline_clear(&self->metadata_timeline);
    if (!drv_hudi_timeline_list(&self->timeline, state->directory, "", error))
        return FALSE;
    if (!drv_hudi_timeline_list(&self->metadata_timeline, state->directory, DRV_HUDI_METADATA_TABLE, error))
        return FALSE;
    if (!drv_hudi_timeline_list(&again, state->directory, "", error))
        return FALSE;
    *is_steady = again.instants->len == self->timeline.instants->len && g_str_equal(again.last, self->timeline.last);
    return TRUE;
}

/* A live writer has a pending clean after most commits, so a recent plan is waited for. */
static gboolean fix_timelines(DrvTableState *state, DrvHudi *self, GError **error)
{
    DrvRetry retry = {.pause = 100 * DRV_MS, .max_pause = 2 * DRV_SECOND};
    gint64 start = g_get_real_time();

    for (gboolean has_warned = FALSE;;) {
        const DrvHudiInstant *plan = NULL;
        gboolean is_steady = FALSE;
        if (!list_timelines(state, self, &is_steady, error))
            return FALSE;
        if (!find_pending_plan(state, &self->timeline, &plan, error) ||
            !find_pending_plan(state, &self->metadata_timeline, &plan, error))
            return FALSE;
        if (is_steady && !plan)
            return TRUE;
        gboolean is_overdue = g_get_real_time() - MIN(start, plan ? plan->mtime / 1000 : start) > PATIENCE;
        if (is_overdue && plan)
            return drv_table_refuse(error, "let Hudi finish that plan or roll it back, and run the command again",
                                    "its pending plan %s names the source's files, which the copy would act on",
                                    plan->path);
        if (is_overdue)
            return drv_fail(error, DRV_ERROR_FAILED, "its timeline changes whenever it is listed");
        if (plan && !has_warned)
            drv_warn("waiting for Hudi to finish %s%s/%s", state->directory.storage->url, state->directory.path,
                     plan->path);
        has_warned |= plan != NULL;
        if (!drv_retry_pause(&retry, error))
            return FALSE;
    }
}

static gboolean add_timeline(DrvTableState *state, const DrvHudiTimeline *timeline, GError **error)
{
    for (guint i = 0; i < timeline->instants->len; i++) {
        const DrvHudiInstant *instant = timeline->instants->pdata[i];
        const DrvTableItem item = {instant->path, DRV_STAGE_LOG, .size = instant->size, .is_found = TRUE};
        if (!drv_table_state_add(state, item, error))
            return FALSE;
    }
    return TRUE;
}

gboolean drv_hudi_is_transient(const char *path)
{
    static const char *const folders[] = {".hoodie/.temp/", ".hoodie/.heartbeat/", ".hoodie/.locks/", ".hoodie/lock"};

    for (gsize i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (strstr(path, folders[i]))
            return TRUE;
    }
    return *drv_path_name(path) == '.' && g_str_has_suffix(path, ".crc");
}

gboolean drv_hudi_is_committed(const DrvHudi *self, const char *path)
{
    gboolean is_inner = g_str_has_prefix(path, DRV_HUDI_METADATA_TABLE "/"), is_log = FALSE;
    const DrvHudiTimeline *timeline = is_inner ? &self->metadata_timeline : &self->timeline;
    g_autofree char *time = drv_hudi_file_time(drv_path_name(path), &is_log);

    if (!time || strstr(path + (is_inner ? strlen(DRV_HUDI_METADATA_TABLE) : 0), DRV_HUDI_FOLDER "/"))
        return TRUE;
    if (drv_hudi_timeline_is_pending(timeline, time))
        return is_log && self->table_version < FIRST_WITH_LOG_TIMES;
    return strcmp(time, timeline->last_seen) <= 0;
}

static gboolean add_entry(const char *path, const DrvEntry *entry, G_GNUC_UNUSED guint32 mode_limit, gboolean *descends,
                          gpointer data, GError **error)
{
    DrvTableState *state = data;
    g_autofree char *order = drv_table_log_order(path);

    if (drv_hudi_is_transient(path))
        return TRUE;
    *descends = TRUE;
    if (entry->type == DRV_ENTRY_OTHER)
        return drv_fail(error, DRV_ERROR_FAILED, "%s: %s", path, entry->problem);
    if (entry->type == DRV_ENTRY_DIRECTORY) /* Hudi expects some of its own, even if they are empty */
        return !g_str_has_prefix(path, DRV_HUDI_FOLDER) ||
               drv_table_state_add(state, (DrvTableItem){path, .kind = DRV_ITEM_DIRECTORY}, error);
    if (order) /* the instants are fixed already */
        return g_ascii_isdigit(*entry->name) || drv_table_state_add_listed(state, entry, DRV_STAGE_LOG, error);
    return !drv_hudi_is_committed(state->own, path) || drv_table_state_add_listed(state, entry, DRV_STAGE_DATA, error);
}

/* No file lists what a state consists of, so only the timeline shows that some of it may have gone unseen. */
static gboolean expect_no_removal(DrvTableState *state, const DrvHudiTimeline *fixed, const char *base, GError **error)
{
    static const char *const removing[] = {"clean", "rollback", "restore", NULL};
    g_auto(DrvHudiTimeline) now = {0};

    if (!drv_hudi_timeline_list(&now, state->directory, base, error))
        return FALSE;
    for (guint i = 0; i < now.instants->len; i++) {
        const DrvHudiInstant *instant = now.instants->pdata[i];
        if (g_strv_contains(removing, instant->action) && !g_hash_table_contains(fixed->all, instant->time))
            return drv_fail(error, DRV_ERROR_CHANGED, "%s has removed files while they were listed", instant->path);
    }
    return TRUE;
}

static gboolean read_state(DrvTableState *state, GError **error)
{
    DrvHudi *self = state->own = g_new0(DrvHudi, 1);

    state->free_own = free_hudi;
    if (!read_properties(state, self, error) || !fix_timelines(state, self, error))
        return FALSE;
    state->version = g_strdup(*self->timeline.last ? self->timeline.last : "0");
    if (!add_timeline(state, &self->timeline, error) || !add_timeline(state, &self->metadata_timeline, error))
        return FALSE;
    if (!drv_table_walk(state->directory, drv_table_state_threads(state), add_entry, state, error))
        return FALSE;
    return expect_no_removal(state, &self->timeline, "", error) &&
           expect_no_removal(state, &self->metadata_timeline, DRV_HUDI_METADATA_TABLE, error);
}

const DrvTableOps drv_hudi_ops = {
    .name = "Hudi",
    .read = read_state,
    .check = drv_hudi_check,
    .finish = drv_hudi_finish,
    .missing_hint = "run the command again",
};
