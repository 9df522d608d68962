#include "snapshot/target_check.h"

#include "base/path.h"
#include "copy/engine.h"
#include "copy/plan/pairing.h"
#include "state/names.h"
#include "storage/whole_file.h"

#define THREADS 16
#define SPOT_DIRECTORIES 32
#define SPOT_ENTRIES 20000

gboolean drv_target_expect_none_newer(const DrvCopySpec *spec, DrvReport *report, GError **error)
{
    const DrvLocation *to = &spec->destination;
    g_autoptr(DrvEntry) target = drv_storage_find(to->storage, to->path, error);
    DrvReport own = {.event = report->event, .data = report->data};
    DrvCopySpec comparison = {.source = spec->source,
                              .destination = *to,
                              .hooks = spec->hooks,
                              .mode = DRV_MODE_FIND_NEWER,
                              .existing.equality = DRV_EQUAL_BY_CHECKSUM,
                              .limits = {.workers = spec->limits.workers, .memory = spec->limits.memory}};

    if (!target)
        return !*error;
    gboolean ok = drv_copy_run(&comparison, &own, error);
    report->differences += own.differences;
    report->errors += own.errors;
    if (!ok || own.differences + own.errors == 0)
        return ok;
    if (own.differences == 0)
        return drv_fail(error, DRV_ERROR_FAILED,
                        "nothing was changed, since the files that %s%s holds could not be compared", to->storage->url,
                        to->path);
    return drv_fail(
        error, DRV_ERROR_CHANGED,
        "nothing was changed: %s%s has files that differ from the source's and are newer; are the two swapped?",
        to->storage->url, to->path);
}

typedef struct {
    const DrvTargetCheck *check;
    DrvPool *pool;
} Search;

static gboolean conclude(const DrvTargetCheck *self, GError **error)
{
    const DrvLocation *to = &self->spec->destination;

    return self->report->differences == 0 ||
           drv_fail(error, DRV_ERROR_CHANGED, "%s%s has changed since the last sync", to->storage->url, to->path);
}

static DrvVerdict judge(const DrvTargetCheck *self, const char *path, const DrvEntry *entry, GError **error)
{
    const DrvCopyHooks *hooks = &self->spec->hooks;

    return hooks->filter ? hooks->filter(path, entry, FALSE, hooks->data, error) : DRV_TAKE;
}

/* drover sets a copy's mtime to its source's, so on a disk only the ctime shows when it was last written. */
static gboolean is_recent(const DrvTargetCheck *self, const DrvEntry *entry)
{
    return entry->type == DRV_ENTRY_FILE && (entry->ctime ?: entry->mtime) > self->since;
}

/* FALSE without an error: they differ. */
static gboolean are_equal(const DrvEntry *source, const DrvEntry *copy, GError **error)
{
    guint32 crcs[2] = {0};

    if (!source || source->type != DRV_ENTRY_FILE || source->size != copy->size)
        return FALSE;
    if (!drv_storage_crc(source->storage, source, &crcs[0], error) ||
        !drv_storage_crc(copy->storage, copy, &crcs[1], error))
        return drv_prefix(error, "cannot compare %s%s: ", copy->storage->url, copy->path);
    return crcs[0] == crcs[1];
}

static DrvEntry *find_in(const DrvTargetCheck *self, const char *tree, const char *path, GError **error)
{
    g_autofree char *where = drv_path_join(tree, path);

    return drv_storage_find(self->spec->source.storage, where, error);
}

typedef struct {
    const DrvTargetCheck *check;
    gboolean goes_whole; /* the step removes even what neither snapshot has */
} Tree;

static gboolean check_file(const DrvEntry *entry, gpointer data, GError **error)
{
    const Tree *tree = data;
    const DrvTargetCheck *self = tree->check;
    const char *path = drv_path_below(self->spec->destination.path, entry->path);

    if (!is_recent(self, entry) || drv_is_reserved(entry) || drv_path_is_reserved(path) ||
        judge(self, path, entry, error) != DRV_TAKE)
        return !*error;
    g_autoptr(DrvEntry) before = find_in(self, self->base, path, error);
    g_autoptr(DrvEntry) after = *error ? NULL : find_in(self, self->next, path, error);
    if (*error || (!before && !after && !tree->goes_whole))
        return !*error;
    /* A killed run may have brought the new version already, so either snapshot explains a file. */
    gboolean is_known = are_equal(before, entry, error) || (!*error && are_equal(after, entry, error));
    if (!is_known && !*error)
        drv_report_difference(self->report, before ? "changed" : "extra", path, NULL);
    return !*error;
}

static void check_step(GBytes *item, gpointer data)
{
    Search *search = data;
    const DrvLocation *to = &search->check->spec->destination;
    DrvStep step;

    drv_record_unpack(drv_step_fields, item, &step);
    gboolean renames = drv_storage_can(to->storage, to->path, DRV_CAP_RENAME);
    Tree tree = {search->check, renames && (step.kind == DRV_STEP_REMOVE || step.kind == DRV_STEP_PLACE)};
    g_autofree char *where = drv_path_join(to->path, step.kind <= DRV_STEP_REMOVE ? step.before : step.after);
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) entry = drv_storage_find(to->storage, where, &error);

    if (entry && entry->type != DRV_ENTRY_DIRECTORY)
        check_file(entry, &tree, &error);
    else if (entry && step.kind != DRV_STEP_UPDATE)
        drv_storage_walk(to->storage, where, check_file, &tree, &error);
    drv_pool_fail(search->pool, &error);
}

static gboolean queue_step(const DrvStep *step, gpointer pool, G_GNUC_UNUSED GError **error)
{
    g_autofree char *key =
        g_strdup_printf("%d%s", step->kind, step->kind <= DRV_STEP_REMOVE ? step->before : step->after);

    drv_pool_push_record(pool, key, drv_step_fields, step);
    return TRUE;
}

gboolean drv_target_expect_safe(const DrvTargetCheck *self, DrvDiffPlan *plan, GError **error)
{
    Search search = {.check = self};
    g_autoptr(DrvPool) pool = search.pool =
        drv_pool_new("check", MIN(self->spec->limits.workers, THREADS), check_step, &search);

    return drv_diff_plan_each(plan, queue_step, pool, error) && drv_pool_wait(pool, error) && conclude(self, error);
}

typedef struct {
    const DrvTargetCheck *check;
    GPtrArray *waiting; /* directories' paths */
    guint entries;
    GError **error;

    const char *path;
    DrvPairing *pairing;
    DrvSide side;
} Spot;

static gboolean add_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    Spot *self = data;

    if (++self->entries > SPOT_ENTRIES)
        return drv_fail(error, DRV_ERROR_EXISTS, "that is enough");
    return drv_is_reserved(entry) || drv_pairing_add(self->pairing, self->side, entry, error);
}

static gboolean list_side(Spot *self, DrvSide side, DrvStorage *storage, const char *root)
{
    g_autofree char *where = drv_path_join(root, self->path);
    g_autoptr(GError) local = NULL;

    self->side = side;
    if (drv_storage_list(storage, where, DRV_LIST_LINKS, add_entry, self, &local) || drv_error_is_absence(local))
        return TRUE;
    if (self->entries <= SPOT_ENTRIES)
        g_propagate_prefixed_error(self->error, g_steal_pointer(&local), "cannot list %s%s: ", storage->url, where);
    return FALSE;
}

static void check_name(const char *name, const DrvNameEntries *base, const DrvNameEntries *target, gpointer data)
{
    Spot *self = data;
    const DrvEntry *source = base->directory ?: base->file, *copy = target->file;
    g_autofree char *path = drv_path_join(self->path, name);
    DrvVerdict verdict = source && !*self->error ? judge(self->check, path, source, self->error) : DRV_LEAVE_OUT;

    if (base->directory && verdict != DRV_LEAVE_OUT)
        g_ptr_array_add(self->waiting, g_steal_pointer(&path));
    else if (verdict == DRV_TAKE && !copy)
        drv_report_difference(self->check->report, "missing", path, NULL);
    else if (verdict == DRV_TAKE && is_recent(self->check, copy) && !are_equal(source, copy, self->error) &&
             !*self->error)
        drv_report_difference(self->check->report, "changed", path, NULL);
}

/* A sync must cost what changed, so it looks at a bounded, random part of the target. Over many runs that covers all.
 */
gboolean drv_target_spot_check(const DrvTargetCheck *self, GError **error)
{
    const DrvLocation *to = &self->spec->destination;
    g_autoptr(GPtrArray) waiting = g_ptr_array_new_with_free_func(g_free);
    Spot spot = {self, waiting, .error = error};

    g_ptr_array_add(waiting, g_strdup(""));
    for (guint i = 0; i < SPOT_DIRECTORIES && waiting->len > 0 && !*error; i++) {
        g_autofree char *path = g_ptr_array_steal_index_fast(waiting, g_random_int_range(0, (gint32)waiting->len));
        g_autoptr(DrvPairing) pairing = spot.pairing = drv_pairing_new();
        g_autoptr(GError) local = NULL;
        spot.path = path;
        if (!list_side(&spot, DRV_SOURCE, self->spec->source.storage, self->base) ||
            !list_side(&spot, DRV_DESTINATION, to->storage, to->path))
            break;
        if (!drv_pairing_each(pairing, check_name, &spot, &local) && !*error)
            return drv_propagate(error, &local);
    }
    return !*error && conclude(self, error);
}
