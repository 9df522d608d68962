/* Which files of a Delta log make up a state. */
#include "base/parallel.h"
#include "base/path.h"
#include "table/copy.h"
#include "table/delta/replay.h"
#include "table/files.h"

#define LOG "_delta_log"
#define SIDECARS LOG "/_sidecars"
#define HINT LOG "/_last_checkpoint"
#define DIGITS 20
#define MAX_HINT (16 << 20)

typedef enum { COMMIT, CHECKPOINT, OTHER } Kind;

typedef struct {
    Kind kind;
    gint64 version; /* the last that it covers */
    gint64 parts;   /* of a checkpoint: how many files it has */
    char *path;
} LogFile;

static void free_log_file(gpointer data)
{
    g_free(((LogFile *)data)->path);
    g_free(data);
}

static gboolean is_version(const char *text)
{
    return strspn(text, G_CSET_DIGITS) == DIGITS && text[DIGITS] == '.' && g_str_has_prefix(text, "00");
}

/* N.json, N.crc, N.checkpoint[.PART.PARTS or .UUID].parquet or .json, and FIRST.N.compacted.json. */
static gboolean note_log_file(const DrvEntry *entry, gpointer files, G_GNUC_UNUSED GError **error)
{
    if (entry->type != DRV_ENTRY_FILE || !is_version(entry->name))
        return TRUE;
    const char *rest = entry->name + DIGITS + 1;
    LogFile file = {OTHER, g_ascii_strtoll(is_version(rest) ? rest : entry->name, NULL, 10), 1, NULL};
    gboolean is_table = g_str_has_suffix(rest, ".parquet") || g_str_has_suffix(rest, ".json");

    if (g_str_equal(rest, "json")) {
        file.kind = COMMIT;
    } else if (g_str_has_prefix(rest, "checkpoint.") && is_table) {
        g_autofree char *parts = drv_text_capture("^checkpoint\\.\\d{10}\\.(\\d{10})\\.parquet$", rest);
        file.kind = CHECKPOINT;
        file.parts = parts ? g_ascii_strtoll(parts, NULL, 10) : 1;
    } else if (!g_str_equal(rest, "crc") && !g_str_has_suffix(rest, ".compacted.json")) {
        return TRUE;
    }
    file.path = drv_path_join(LOG, entry->name);
    g_ptr_array_add(files, g_memdup2(&file, sizeof file));
    return TRUE;
}

static int compare_log_files(gconstpointer a, gconstpointer b)
{
    const LogFile *first = *(LogFile *const *)a, *second = *(LogFile *const *)b;

    if (first->version != second->version)
        return first->version < second->version ? -1 : 1;
    if (first->kind != second->kind)
        return (int)first->kind - (int)second->kind;
    return (first->parts > second->parts) - (first->parts < second->parts) ?: strcmp(first->path, second->path);
}

static GPtrArray *list_log(DrvLocation table, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(free_log_file);

    if (!drv_table_list(table, LOG, note_log_file, files, error))
        return NULL;
    g_ptr_array_sort(files, compare_log_files);
    return g_steal_pointer(&files);
}

/* The last commit, or -1. `*first` is where the commits start that lead to it without a gap. */
static gint64 find_commits(const GPtrArray *files, gint64 *first)
{
    gint64 last = -1;

    for (guint i = 0; i < files->len; i++) {
        const LogFile *file = files->pdata[i];
        if (file->kind != COMMIT)
            continue;
        if (last < 0 || file->version != last + 1)
            *first = file->version;
        last = file->version;
    }
    return last;
}

/* How many files from `start` on are parts of one checkpoint. */
static guint count_parts(const GPtrArray *files, guint start)
{
    const LogFile *first = files->pdata[start];
    guint count = 1;

    for (; start + count < files->len && count < first->parts; count++) {
        const LogFile *next = files->pdata[start + count];
        if (next->kind != CHECKPOINT || next->version != first->version || next->parts != first->parts)
            break;
    }
    return count;
}

/* What the state keeps for the last step. */
typedef struct {
    gint64 version;
    char *hint; /* the text of _last_checkpoint, if that names a checkpoint of the state */
} Delta;

static void free_delta(gpointer data)
{
    g_free(((Delta *)data)->hint);
    g_free(data);
}

typedef struct {
    DrvTableState *state;
    DrvDeltaReplay *replay;
    GPtrArray *to_read; /* of LogFile: the oldest checkpoint, if the first commits are gone, and the commits */
    gint64 hinted;      /* the version in _last_checkpoint, or -1 */
    gboolean has_hinted;
} Reading;

typedef struct {
    Reading *reading;
    const LogFile *file;
} FileReading;

static gboolean read_log_file(gpointer element, gpointer data, GError **error);

static gboolean take_action(json_t *action, gpointer data, GError **error)
{
    const FileReading *self = data;
    const char *sidecar = drv_json_get_text(json_object_get(action, "sidecar"), "path");

    /* What a checkpoint has removed is gone before the first version that is kept. */
    if (self->file->kind != COMMIT && json_object_get(action, "remove"))
        return TRUE;
    if (!sidecar || self->file->kind != CHECKPOINT)
        return drv_delta_replay_take(self->reading->replay, action, self->file->version, error);
    g_autofree char *name = g_uri_unescape_string(sidecar, NULL);
    if (!name || !drv_path_is_name(name))
        return drv_table_refuse(error, "write its rows into a new table with Spark, and copy that",
                                "its checkpoint names a sidecar by its path: %s", sidecar);
    g_autofree char *path = drv_path_join(SIDECARS, name);
    return read_log_file(&(LogFile){OTHER, self->file->version, 1, path}, self->reading, error);
}

static gboolean read_log_file(gpointer element, gpointer data, GError **error)
{
    const LogFile *file = element;
    DrvTableState *state = ((Reading *)data)->state;
    g_auto(DrvJsonLines) lines = {.visit = take_action, .data = &(FileReading){data, file}};
    g_auto(DrvTableInput) input = {0};
    const DrvHelperTask task = {DRV_ORC_READ_CHECKPOINT, .emit = drv_json_lines_feed, .emit_data = &lines};

    if (!drv_table_input_fetch(&input, state, file->path, error))
        return FALSE;
    gboolean is_read = g_str_has_suffix(file->path, ".json")
                           ? drv_table_input_read(&input, drv_json_lines_feed, &lines, error)
                           : drv_table_input_serve(&input, state, DRV_PARQUET_HELPER, task, error);
    if (!is_read || !drv_json_lines_finish(&lines, error))
        return drv_table_fail_reading(state->directory, file->path, error);
    return TRUE;
}

static gboolean add_log_file(Reading *self, const LogFile *file, gboolean is_read, GError **error)
{
    if (is_read && g_str_has_suffix(file->path, ".parquet")) {
        g_autofree char *helper = drv_helper_find(DRV_PARQUET_HELPER, error);
        if (!helper)
            return drv_prefix(error, "its log starts with a checkpoint in Parquet, and ");
    }
    if (is_read)
        g_ptr_array_add(self->to_read, (gpointer)file);
    self->has_hinted |= file->kind == CHECKPOINT && file->version == self->hinted;
    return drv_table_state_add(self->state, (DrvTableItem){file->path, .stage = DRV_STAGE_LOG}, error);
}

/* The oldest version that can be read: 0, or else that of a whole checkpoint. -1 if there is none. */
static gint64 find_base(const GPtrArray *files, gint64 first, gint64 last)
{
    for (guint i = 0; first > 0 && i < files->len; i++) {
        const LogFile *file = files->pdata[i];
        if (file->kind != CHECKPOINT || file->version < first - 1 || file->version > last)
            continue;
        if (count_parts(files, i) == file->parts)
            return file->version;
    }
    return first == 0 ? 0 : -1;
}

static gboolean add_log(Reading *self, const GPtrArray *files, gint64 first, gint64 last, GError **error)
{
    gint64 base = find_base(files, first, last);
    gboolean needs_checkpoint = first > 0;

    if (base < 0) {
        drv_error_set(error, DRV_ERROR_CHANGED,
                      "its log has neither the commit nor a checkpoint of version %" G_GINT64_FORMAT, first - 1);
        return drv_hint(error, "%s", self->state->ops->missing_hint);
    }
    for (guint i = 0, count = 0; i < files->len; i += count) {
        const LogFile *file = files->pdata[i];
        count = file->kind == CHECKPOINT ? count_parts(files, i) : 1;
        if (file->version < base || file->version > last || count != file->parts)
            continue;
        gboolean is_base = needs_checkpoint && file->kind == CHECKPOINT;
        needs_checkpoint &= !is_base;
        for (guint part = 0; part < count; part++) {
            if (!add_log_file(self, files->pdata[i + part], is_base || file->kind == COMMIT, error))
                return FALSE;
        }
    }
    return TRUE;
}

/* It is read before the log is listed, so that it names no later checkpoint. Readers can do without it. */
static gboolean read_hint(DrvTableState *state, char **text, gint64 *version, GError **error)
{
    g_auto(DrvTableInput) input = {0};
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    if (!drv_table_input_find(&input, state->directory, HINT, error))
        return FALSE;
    if (!input.file || input.size > MAX_HINT)
        return TRUE;
    if (!drv_table_input_read(&input, drv_emit_to_array, bytes, error))
        return FALSE;
    *text = g_strndup((const char *)bytes->data ?: "", bytes->len);
    g_autoptr(json_t) hint = json_loads(*text, 0, NULL);
    if (json_is_integer(json_object_get(hint, "version")))
        *version = drv_json_get_number(hint, "version");
    return TRUE;
}

static gboolean add_sidecar(const DrvEntry *entry, gpointer state, GError **error)
{
    return entry->type != DRV_ENTRY_FILE || *entry->name == '.' ||
           drv_table_state_add_listed(state, entry, DRV_STAGE_DATA, error);
}

static gboolean read_state(DrvTableState *state, GError **error)
{
    g_autoptr(DrvDeltaReplay) replay = drv_delta_replay_new(state);
    g_autoptr(GPtrArray) to_read = g_ptr_array_new();
    Reading reading = {state, replay, to_read, -1, FALSE};
    Delta *self = state->own = g_new0(Delta, 1);
    gint64 first = 0;

    state->free_own = free_delta;
    if (!read_hint(state, &self->hint, &reading.hinted, error))
        return FALSE;
    g_autoptr(GPtrArray) files = list_log(state->directory, error);
    if (!files)
        return FALSE;
    self->version = find_commits(files, &first);
    if (self->version < 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "its " LOG " holds no commit");
    state->version = g_strdup_printf("%" G_GINT64_FORMAT, self->version);
    if (!add_log(&reading, files, first, self->version, error))
        return FALSE;
    if (!reading.has_hinted)
        g_clear_pointer(&self->hint, g_free);
    if (!drv_parallel_each(drv_table_state_threads(state), to_read, read_log_file, &reading, error))
        return FALSE;
    if (!drv_delta_replay_finish(replay, error) ||
        !drv_table_list(state->directory, SIDECARS, add_sidecar, state, error))
        return FALSE;
    return drv_table_state_find_files(state, error);
}

/* Each commit has a time and an id of its own, so two tables that share their last commit share all before it. */
static gboolean check(DrvTableCopy *copy, GError **error)
{
    g_autoptr(GPtrArray) files = list_log(copy->destination, error);
    g_auto(DrvTableInput) ours = {0}, theirs = {0};

    if (!files)
        return FALSE;
    gint64 last = find_commits(files, &(gint64){0});
    if (last < 0)
        return TRUE;
    if (last > ((Delta *)copy->source->own)->version)
        return drv_table_fail_taken(error, "the destination is at version %" G_GINT64_FORMAT ", and the source at %s",
                                    last, copy->source->version);
    g_autofree char *path = g_strdup_printf(LOG "/%020" G_GINT64_FORMAT ".json", last);
    if (!drv_table_input_find(&ours, copy->source->directory, path, error) ||
        !drv_table_input_find(&theirs, copy->destination, path, error))
        return FALSE;
    if (!ours.file) {
        drv_error_set(error, DRV_ERROR_EXISTS,
                      "the destination is at version %" G_GINT64_FORMAT ", which the source's log no longer has", last);
        return drv_hint(error, "if it is an old copy, remove its " LOG "; its data files are not copied again");
    }
    return (ours.size == theirs.size && ours.crc == theirs.crc) ||
           drv_table_fail_taken(error, "the destination has a commit of its own, %s", path);
}

/* The hint is as open as the last commit's copy. */
static gboolean finish(DrvTableCopy *copy, GError **error)
{
    const Delta *self = copy->source->own;
    guint32 mode = 0;

    if (!self->hint || copy->compares)
        return TRUE;
    if (copy->lock) {
        g_autofree char *name = g_strdup_printf(LOG "/%020" G_GINT64_FORMAT ".json", self->version);
        g_autofree char *path = drv_path_join(copy->destination.path, name);
        g_autoptr(DrvEntry) commit = drv_storage_stat(copy->destination.storage, path, error);
        if (!commit || !drv_storage_plain_mode(commit, &mode, error))
            return drv_table_fail_reading(copy->destination, name, error);
    }
    return drv_table_copy_hint(copy, HINT, self->hint, mode, error);
}

const DrvTableOps drv_delta_ops = {
    .name = "Delta",
    .read = read_state,
    .check = check,
    .finish = finish,
    .missing_hint = "if it stays missing, the table is damaged: restore the file, or an earlier version",
};
