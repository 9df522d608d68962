#include "table/hudi/timeline.h"

#include "base/path.h"
#include "table/files.h"

typedef struct {
    DrvHudiTimeline *timeline;
    const char *folder;
} Listing;

static void free_instant(gpointer data)
{
    DrvHudiInstant *instant = data;

    g_free(instant->path);
    g_free(instant->time);
    g_free(instant->action);
    g_free(instant);
}

/* TIME[_COMPLETED].ACTION[.STATE], but a commit in flight is TIME.inflight. */
static gboolean note_instant(const DrvEntry *entry, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Listing *listing = data;
    const char *name = entry->name;
    g_autofree char *action = drv_text_capture("^\\d+(?:_\\d+)?\\.([a-z]+)(?:\\.requested|\\.inflight)?$", name);

    if (!action || entry->type != DRV_ENTRY_FILE)
        return TRUE;
    gboolean is_requested = g_str_has_suffix(name, ".requested");
    g_ptr_array_add(listing->timeline->instants,
                    DRV_NEW(DrvHudiInstant, drv_path_join(listing->folder, name),
                            g_strndup(name, strspn(name, G_CSET_DIGITS)), g_steal_pointer(&action), entry->size,
                            entry->mtime, !is_requested && !g_str_has_suffix(name, ".inflight"), is_requested));
    return TRUE;
}

static int compare_instants(gconstpointer a, gconstpointer b)
{
    const DrvHudiInstant *first = *(DrvHudiInstant *const *)a, *second = *(DrvHudiInstant *const *)b;

    return strcmp(first->time, second->time) ?: first->is_completed - second->is_completed;
}

/* Hudi 1.0 has moved the timeline into a folder of its own. */
gboolean drv_hudi_timeline_list(DrvHudiTimeline *self, DrvLocation table, const char *base, GError **error)
{
    static const char *const folders[] = {DRV_HUDI_FOLDER, DRV_HUDI_FOLDER "/timeline"};

    *self = (DrvHudiTimeline){g_ptr_array_new_with_free_func(free_instant),
                              g_hash_table_new(g_str_hash, g_str_equal),
                              g_hash_table_new(g_str_hash, g_str_equal),
                              "",
                              "",
                              ""};
    for (gsize i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *folder = drv_path_join(base, folders[i]);
        if (!drv_table_list(table, folder, note_instant, &(Listing){self, folder}, error))
            return FALSE;
    }
    g_ptr_array_sort(self->instants, compare_instants);
    for (guint i = 0; i < self->instants->len; i++) {
        const DrvHudiInstant *instant = self->instants->pdata[i];
        g_hash_table_add(self->all, instant->time);
        self->last_seen = instant->time;
        if (!instant->is_completed)
            continue;
        g_hash_table_add(self->completed, instant->time);
        self->first = *self->first ? self->first : instant->time;
        self->last = instant->time;
    }
    return TRUE;
}

void drv_hudi_timeline_clear(DrvHudiTimeline *self)
{
    g_clear_pointer(&self->all, g_hash_table_unref);
    g_clear_pointer(&self->completed, g_hash_table_unref);
    g_clear_pointer(&self->instants, g_ptr_array_unref);
}

gboolean drv_hudi_timeline_is_pending(const DrvHudiTimeline *self, const char *time)
{
    return g_hash_table_contains(self->all, time) && !g_hash_table_contains(self->completed, time);
}

/* ID_TOKEN_TIME.EXTENSION, and .ID_TIME.log.VERSION_TOKEN. */
char *drv_hudi_file_time(const char *name, gboolean *is_log)
{
    const char *extension = strrchr(name, '.'), *end = *name == '.' ? strstr(name, ".log.") : extension;

    *is_log = *name == '.';
    if (!end)
        return NULL;
    if (!*is_log && !g_strv_contains((const char *const[]){".parquet", ".orc", ".hfile", NULL}, extension))
        return NULL;
    const char *start = end;
    while (start > name && g_ascii_isdigit(start[-1]))
        start--;
    return start > name && start < end && start[-1] == '_' ? g_strndup(start, end - start) : NULL;
}
