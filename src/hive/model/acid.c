#include "hive/model/acid.h"

#define DIGITS "0123456789"
#define MAX_DIGITS 18

static gboolean read_number(const char **text, const char *before, gint64 *number)
{
    gsize digits = g_str_has_prefix(*text, before) ? strspn(*text + strlen(before), DIGITS) : 0;

    if (digits == 0 || digits > MAX_DIGITS)
        return FALSE;
    *number = g_ascii_strtoll(*text + strlen(before), NULL, 10);
    *text += strlen(before) + digits;
    return TRUE;
}

gboolean drv_acid_parse(DrvAcidName *self, const char *name, gboolean is_directory)
{
    static const char *const prefixes[] = {
        [DRV_ACID_BASE] = "base_", [DRV_ACID_DELTA] = "delta_", [DRV_ACID_DELETE_DELTA] = "delete_delta_"};
    const char *next = name;

    *self = (DrvAcidName){.statement = -1, .bare_length = strlen(name)};
    for (DrvAcidKind kind = DRV_ACID_BASE; is_directory && kind <= DRV_ACID_DELETE_DELTA; kind++) {
        if (g_str_has_prefix(name, prefixes[kind]))
            self->kind = kind;
    }
    if (self->kind == DRV_ACID_ORIGINAL)
        return TRUE;
    if (!read_number(&next, prefixes[self->kind], self->kind == DRV_ACID_BASE ? &self->last : &self->first))
        return FALSE;
    if (self->kind != DRV_ACID_BASE) {
        if (!read_number(&next, "_", &self->last) || self->last < self->first)
            return FALSE;
        read_number(&next, "_", &self->statement);
    }
    self->bare_length = next - name;
    self->is_compacted = read_number(&next, "_v", &self->transaction);
    return !*next;
}

gsize drv_acid_bucket_length(const char *name)
{
    const char *next = name;
    gint64 number = 0;

    if (!read_number(&next, "bucket_", &number))
        return strlen(name);
    gsize length = next - name;
    return read_number(&next, "_", &number) && !*next ? length : strlen(name);
}

static DrvAcidState classify_range(const DrvValidIds *writes, gint64 first, gint64 last)
{
    if (drv_ids_committed(writes, first, last) > 0)
        return DRV_ACID_READ;
    if (drv_ids_within(writes->open, first, last) > 0)
        return DRV_ACID_OPEN;
    return last > writes->high ? DRV_ACID_UNKNOWN : DRV_ACID_ABORTED;
}

static DrvAcidState classify_alone(const DrvAcidName *name, const DrvHiveSnapshot *snapshot)
{
    const DrvValidIds *writes = &snapshot->writes;

    if (name->kind == DRV_ACID_ORIGINAL)
        return DRV_ACID_READ;
    if (name->transaction && !drv_ids_committed(&snapshot->transactions, name->transaction, name->transaction))
        return name->transaction > snapshot->transactions.high ? DRV_ACID_UNKNOWN_COMPACTION
                                                               : DRV_ACID_FAILED_COMPACTION;
    if (name->kind != DRV_ACID_BASE || !name->is_compacted)
        return classify_range(writes, name->kind == DRV_ACID_BASE ? name->last : name->first, name->last);
    if (name->last > writes->high)
        return DRV_ACID_UNKNOWN;
    return drv_ids_within(writes->open, 0, name->last) > 0 ? DRV_ACID_OPEN : DRV_ACID_READ;
}

static int compare(gint64 a, gint64 b)
{
    return (a > b) - (a < b);
}

static int compare_deltas(gconstpointer left, gconstpointer right)
{
    const DrvAcidName *a = *(DrvAcidName *const *)left, *b = *(DrvAcidName *const *)right;

    return compare(a->first, b->first) ?: compare(b->last, a->last) ?: compare(a->statement, b->statement);
}

static void drop_covered_deltas(GPtrArray *deltas, gint64 covered, const DrvValidIds *writes)
{
    const DrvAcidName *widest = NULL, *previous = NULL;

    g_ptr_array_sort(deltas, compare_deltas);
    for (guint i = 0; i < deltas->len; i++) {
        DrvAcidName *delta = deltas->pdata[i];
        gboolean is_read = FALSE;
        if (delta->last > covered) {
            is_read = drv_ids_committed(writes, covered + 1, delta->last) > 0;
            widest = is_read ? delta : widest;
            covered = is_read ? delta->last : covered;
        } else if (widest) {
            is_read = (delta->last == covered && widest->statement >= 0) || compare_deltas(&delta, &previous) == 0;
        }
        previous = is_read ? delta : previous;
        delta->verdict = is_read ? DRV_ACID_READ : DRV_ACID_OBSOLETE;
    }
}

static gboolean is_better_base(const DrvAcidName *base, const DrvAcidName *best)
{
    return !best || (compare(base->last, best->last)
                         ?: compare(base->is_compacted, best->is_compacted)
                                ?: compare(base->transaction, best->transaction)) > 0;
}

gboolean drv_acid_classify(const GPtrArray *names, const DrvHiveSnapshot *snapshot)
{
    g_autoptr(GPtrArray) deltas = g_ptr_array_new();
    const DrvAcidName *best = NULL, *oldest = NULL;

    for (guint i = 0; i < names->len; i++) {
        DrvAcidName *name = names->pdata[i];
        name->verdict = classify_alone(name, snapshot);
        if (name->kind > DRV_ACID_BASE && name->verdict == DRV_ACID_READ)
            g_ptr_array_add(deltas, name);
        if (name->kind != DRV_ACID_BASE || name->verdict >= DRV_ACID_UNKNOWN_COMPACTION)
            continue;
        if (!oldest || name->last < oldest->last)
            oldest = name;
        if (name->verdict == DRV_ACID_READ && is_better_base(name, best))
            best = name;
    }
    for (guint i = 0; best && i < names->len; i++) {
        DrvAcidName *name = names->pdata[i];
        if (name != best && name->kind <= DRV_ACID_BASE && name->verdict == DRV_ACID_READ)
            name->verdict = DRV_ACID_OBSOLETE;
    }
    drop_covered_deltas(deltas, best ? best->last : 0, &snapshot->writes);
    return best || !oldest || !oldest->is_compacted;
}
