#include "hive/files_private.h"

#include "base/path.h"
#include "base/units.h"

#define PLAN_MEMORY (4 * DRV_MIB)
#define BATCH_BYTES (2 * DRV_MIB)

typedef struct {
    DrvFilesRun *run;
    DrvMutex mutex; /* for the plan */
} Planner;

/* The work on one directory. */
typedef struct {
    const DrvFilesRun *run;
    DrvThrift *change;
    DrvFilesPlan sums;
} Draft;

static void append(DrvThrift *change, int id, DrvThrift *item)
{
    if (drv_thrift_get(change, id))
        drv_thrift_add(drv_thrift_get(change, id), item);
    else
        drv_thrift_set(change, id, drv_thrift_list_of(item));
}

static guint64 print_of(const char *path, const GPtrArray *pieces)
{
    guint64 sum = 0;

    for (guint i = 0; i < pieces->len; i++)
        sum += drv_hive_hash("%" G_GUINT64_FORMAT " %s", ((DrvPiece *)pieces->pdata[i])->print, path);
    return sum;
}

/* Whether a reader of the target could see other rows as soon as this piece is there. */
static gboolean shows_at_once(const DrvFilesRun *run, const DrvAcidName *acid)
{
    if (acid->kind == DRV_ACID_BASE) /* an old one holds what is visible already, unless something stayed behind */
        return acid->last <= drv_files_visible_id(run) && run->marker.has_gaps;
    return acid->kind == DRV_ACID_ORIGINAL || acid->first <= drv_files_visible_id(run);
}

static void plan_addition(Draft *draft, const DrvPiece *piece, gboolean replaces)
{
    DrvThrift *members = drv_thrift_new_list(DRV_THRIFT_STRUCT);
    g_autofree char *digest = drv_hive_hex(
        drv_hive_hash("%" G_GUINT64_FORMAT " %s", piece->print, drv_thrift_get_text(draft->change, DRV_CHANGE_PATH)));
    g_autofree char *key = g_strdup_printf("%.1s/%s", digest, digest);

    for (guint i = 0; i < piece->members->len; i++) {
        const DrvMember *member = piece->members->pdata[i];
        drv_thrift_add(members, drv_thrift_pack(member->entry->type == DRV_ENTRY_FILE ? "1s 2s 3l" : "1s", member->name,
                                                member->entry->path, (gint64)member->entry->size));
    }
    append(draft->change, DRV_CHANGE_ADDITIONS,
           drv_thrift_pack("1s 2s 3l 4b 5o", drv_piece_name(piece), key, (gint64)piece->print, replaces, members));
    draft->sums.visible_steps += replaces ? 2 : shows_at_once(draft->run, &piece->acid);
    draft->sums.skips_history |= piece->acid.kind == DRV_ACID_BASE && drv_table_key_count(draft->run->source) > 0 &&
                                 piece->acid.last > drv_files_visible_id(draft->run) + 1;
}

static void plan_pieces(Draft *draft, const GPtrArray *wanted, const GPtrArray *present)
{
    g_autoptr(GHashTable) unmatched = g_hash_table_new(g_str_hash, g_str_equal);
    gint64 base = -1;

    for (guint i = 0; i < present->len; i++)
        g_hash_table_insert(unmatched, (gpointer)drv_piece_name(present->pdata[i]), present->pdata[i]);
    for (guint i = 0; i < wanted->len; i++) {
        const DrvPiece *piece = wanted->pdata[i], *old = g_hash_table_lookup(unmatched, drv_piece_name(piece));
        if (!old || old->print != piece->print)
            plan_addition(draft, piece, old != NULL);
        g_hash_table_remove(unmatched, drv_piece_name(piece));
        base = piece->acid.kind == DRV_ACID_BASE ? piece->acid.last : base;
    }
    for (guint i = 0; i < present->len; i++) {
        const DrvPiece *old = present->pdata[i];
        if (g_hash_table_contains(unmatched, drv_piece_name(old))) {
            append(draft->change, DRV_CHANGE_REMOVALS, drv_thrift_new_text(drv_piece_name(old)));
            draft->sums.visible_steps += old->acid.last > base; /* what a base covers is not read any more */
        }
    }
}

static GPtrArray *read_source(const DrvFilesRun *run, const char *location, GError **error)
{
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_hive_side_locate(&run->job->source, location, &path, error);
    DrvNaming naming = run->job->target.is_modern ? DRV_NAMES_FOR_HIVE_4 : DRV_NAMES_FOR_HIVE_3;

    if (!storage || !drv_site_expect_apart(&run->site, storage, path, error))
        return NULL;
    g_autoptr(GPtrArray) pieces = drv_pieces_read(storage, path, run->kind, &run->snapshot, naming, error);
    for (guint i = 0; pieces && i < pieces->len; i++) {
        if (!drv_piece_expect_whole(pieces->pdata[i], &run->snapshot.writes, error))
            return NULL;
    }
    return g_steal_pointer(&pieces);
}

static void plan_partition(Draft *draft, const DrvUnit *unit)
{
    const DrvThrift *source = unit->records[DRV_SOURCE];
    g_autoptr(DrvThrift) target = drv_thrift_copy(unit->records[DRV_TARGET]);

    if (!target) {
        drv_thrift_set(draft->change, DRV_CHANGE_ADD, drv_thrift_copy(source));
        draft->sums.adds_visibly = draft->sums.visible_steps > 0;
        draft->sums.visible_steps = 0;
        return;
    }
    g_autofree char *difference =
        drv_definition_difference(drv_partition_describe(source), drv_partition_describe(target));
    gboolean has_new_files =
        drv_thrift_get(draft->change, DRV_CHANGE_ADDITIONS) || drv_thrift_get(draft->change, DRV_CHANGE_REMOVALS);
    if (difference || (has_new_files && drv_record_clear_statistics(target, DRV_PARTITION_PARAMETERS)))
        drv_thrift_set(draft->change, DRV_CHANGE_ALTER, drv_thrift_copy(source));
    draft->sums.visible_steps += difference != NULL;
}

static gboolean plan_selected(Draft *draft, const DrvUnit *unit, const GPtrArray *present, GError **error)
{
    if (!unit->locations[DRV_SOURCE]) {
        append(draft->change, DRV_CHANGE_REMOVALS, drv_thrift_new_text(""));
        drv_thrift_set(draft->change, DRV_CHANGE_DROP,
                       drv_thrift_copy(drv_thrift_get(unit->records[DRV_TARGET], DRV_PARTITION_VALUES)));
        draft->sums.visible_steps = unit->locations[DRV_TARGET] != NULL;
        return TRUE;
    }
    g_autoptr(GPtrArray) wanted = read_source(draft->run, unit->locations[DRV_SOURCE], error);
    if (!wanted)
        return FALSE;
    plan_pieces(draft, wanted, present);
    draft->sums.next = print_of(drv_thrift_get_text(draft->change, DRV_CHANGE_PATH), wanted);
    if (unit->records[DRV_SOURCE])
        plan_partition(draft, unit);
    return TRUE;
}

static gboolean keep(Planner *planner, const Draft *draft, const DrvUnit *unit, GError **error)
{
    DrvFilesPlan *plan = &planner->run->plan;
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    DRV_GUARD(&planner->mutex);
    plan->visible_steps += draft->sums.visible_steps;
    plan->adds_visibly |= draft->sums.adds_visibly;
    plan->skips_history |= draft->sums.skips_history;
    *(unit->locations[DRV_TARGET] ? &plan->found : &plan->stray) += draft->sums.found;
    plan->next += draft->sums.next;
    if (drv_thrift_count(draft->change) == 1)
        return TRUE;
    drv_thrift_set_text(draft->change, DRV_CHANGE_SOURCE, unit->locations[DRV_SOURCE]);
    drv_thrift_encode(draft->change, bytes);
    plan->bytes += bytes->len;
    return drv_spool_put(plan->changes, unit->name, strlen(unit->name) + 1, bytes, error);
}

/* A partition that the target has keeps its place, which for any of drover's making is under the table's. */
static char *find_place(const DrvFilesRun *run, const DrvUnit *unit, GError **error)
{
    g_autofree char *path = NULL;

    if (!unit->records[DRV_TARGET])
        return g_strdup(unit->name);
    DrvStorage *storage = drv_hive_side_locate(&run->job->target, unit->locations[DRV_TARGET], &path, error);
    const char *below = storage == run->site.storage ? drv_path_below(run->site.path, path) : NULL;
    if (below && *below)
        return g_strdup(below);
    if (storage)
        drv_files_refuse_own_writes(error);
    return NULL;
}

static gboolean plan_unit(gpointer item, gpointer data, GError **error)
{
    const DrvUnit *unit = item;
    const DrvFilesRun *run = ((Planner *)data)->run;
    gboolean is_selected = drv_selections_match(run->job->selections, unit->name);

    if (!is_selected && !unit->locations[DRV_TARGET] && unit->locations[DRV_SOURCE])
        return TRUE;
    g_autofree char *place = find_place(run, unit, error);
    g_autofree char *path = place ? drv_path_join(run->site.path, place) : NULL;
    g_autoptr(GPtrArray) present =
        path ? drv_pieces_read(run->site.storage, path, run->kind, NULL, DRV_NAMES_AS_THEY_ARE, error) : NULL;
    if (!present)
        return FALSE;
    g_autoptr(DrvThrift) change = drv_thrift_pack("1s", place);
    Draft draft = {run, change, {.found = print_of(place, present)}};
    if (!is_selected && unit->locations[DRV_TARGET])
        draft.sums.next = draft.sums.found;
    else if (!plan_selected(&draft, unit, present, error))
        return FALSE;
    return keep(data, &draft, unit, error);
}

static gboolean plan_batch(const GPtrArray *units, gpointer planner, GError **error)
{
    return drv_hive_in_parallel(((Planner *)planner)->run->job, units, plan_unit, planner, error);
}

/* Directories that an interrupted run, or a dropped table, has left of partitions that are not to be. Their rows would
 * come back if such a partition were added later. */
static gboolean plan_leftovers(Planner *planner, GError **error)
{
    const DrvFilesRun *run = planner->run;
    g_autoptr(GPtrArray) names = drv_partitions_discover(run->site.storage, run->site.path, run->source, error);
    GHashTable *source = run->partitions[DRV_SOURCE].names, *target = run->partitions[DRV_TARGET].names;

    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        gboolean is_wanted = g_hash_table_contains(source, name) && drv_selections_match(run->job->selections, name);
        if (!is_wanted && !(target && g_hash_table_contains(target, name)) &&
            !plan_unit(&(DrvUnit){.name = name}, planner, error))
            return FALSE;
    }
    return names != NULL;
}

gboolean drv_files_plan(DrvFilesRun *run, GError **error)
{
    Planner planner = {.run = run};
    gboolean is_transactional = drv_kind_is_transactional(run->kind);

    g_clear_pointer(&run->plan.changes, drv_spool_free);
    run->plan = (DrvFilesPlan){.changes = drv_spool_new(PLAN_MEMORY)};
    /* Without write ids, only the files of all partitions show whether the target was written to. */
    if (!drv_units_each(run->partitions, is_transactional ? run->job->selections : NULL, plan_batch, &planner, error))
        return FALSE;
    gboolean was_interrupted = run->marker.id && !run->marker.is_settled && (is_transactional || run->is_hidden);
    return (run->target && !was_interrupted) || plan_leftovers(&planner, error);
}

gboolean drv_files_is_one_batch(const DrvFilesRun *run)
{
    return drv_spool_count(run->plan.changes) <= drv_partitions_batch(run->source) && run->plan.bytes < BATCH_BYTES;
}

typedef struct {
    DrvFilesRun *run;
    DrvChangesVisit visit;
    GPtrArray *changes;
    gsize bytes;
} Batch;

static gboolean flush(Batch *batch, GError **error)
{
    gboolean is_done = batch->changes->len == 0 || batch->visit(batch->run, batch->changes, error);

    g_ptr_array_set_size(batch->changes, 0);
    batch->bytes = 0;
    return is_done;
}

static gboolean gather(GBytes *value, gpointer data, GError **error)
{
    Batch *batch = data;
    DrvThrift *change = drv_thrift_parse(value, error);

    if (!change)
        return FALSE;
    g_ptr_array_add(batch->changes, change);
    batch->bytes += g_bytes_get_size(value);
    return (batch->changes->len < drv_partitions_batch(batch->run->source) && batch->bytes < BATCH_BYTES) ||
           flush(batch, error);
}

gboolean drv_files_each_batch(DrvFilesRun *run, DrvChangesVisit visit, GError **error)
{
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func((GDestroyNotify)drv_thrift_free);
    Batch batch = {run, visit, changes, 0};

    return drv_spool_each(run->plan.changes, gather, &batch, error) && flush(&batch, error);
}
