#include "snapshot/plan.h"

#include "base/context.h"
#include "base/path.h"
#include "base/units.h"

#define SPOOL_MEMORY (8 * DRV_MIB)

static const DrvField change_fields[] = {
    DRV_FIELD(DrvChange, label), DRV_FIELD(DrvChange, path), DRV_FIELD(DrvChange, target), {0}};
const DrvField drv_step_fields[] = {
    DRV_FIELD(DrvStep, kind), DRV_FIELD(DrvStep, number), DRV_FIELD(DrvStep, before), DRV_FIELD(DrvStep, after), {0}};

struct DrvDiffPlan {
    char *scope;
    gboolean undoes, is_void;
    DrvSpool *changes, *renames, *origins, *steps; /* origins are the renames, backwards */
    guint64 number;
};

typedef struct {
    DrvStepVisit visit;
    gpointer data;
} Visitor;

DrvDiffPlan *drv_diff_plan_new(const char *scope, gboolean undoes)
{
    return DRV_NEW(DrvDiffPlan, .scope = g_strdup(scope), .undoes = undoes, .changes = drv_spool_new(SPOOL_MEMORY),
                   .renames = drv_spool_new(SPOOL_MEMORY), .origins = drv_spool_new(DRV_MIB),
                   .steps = drv_spool_new(SPOOL_MEMORY));
}

void drv_diff_plan_free(DrvDiffPlan *self)
{
    drv_spool_free(self->changes);
    drv_spool_free(self->renames);
    drv_spool_free(self->origins);
    drv_spool_free(self->steps);
    g_free(self->scope);
    g_free(self);
}

char *drv_renames_apply(DrvSpool *renames, const char *path, GError **error)
{
    for (const char *end = strchr(path, 0); end && end > path; end = memrchr(path, '/', end - path)) {
        g_autoptr(GBytes) target = NULL;
        if (!drv_spool_get(renames, path, end - path, &target, error))
            return NULL;
        if (target)
            return g_strconcat(g_bytes_get_data(target, NULL), end, NULL);
    }
    return g_strdup(path);
}

static const char *below(const char *directory, const char *path)
{
    return *directory ? drv_path_below(directory, path) : path;
}

gboolean drv_diff_plan_add(const DrvChange *change, gpointer plan, GError **error)
{
    DrvDiffPlan *self = plan;
    g_autofree char *key = g_strdup_printf("%c%s", change->label, change->path);

    if ((change->label == 'R') != (change->target != NULL))
        return drv_fail(error, DRV_ERROR_MALFORMED, "the snapshot diff has a rename without a target");
    self->is_void |= (change->label != 'M' && below(change->path, self->scope)) ||
                     (change->target && below(change->target, self->scope));
    if (!drv_spool_put_record(self->changes, key, strlen(key) + 1, change_fields, change, error))
        return FALSE;
    return !change->target || (drv_spool_put_text(self->renames, change->path, change->target, error) &&
                               drv_spool_put_text(self->origins, change->target, change->path, error));
}

static gboolean has_change(DrvDiffPlan *self, char label, const char *path, int length, GError **error)
{
    g_autofree char *key = g_strdup_printf("%c%.*s", label, length, path);
    g_autoptr(GBytes) item = NULL;

    return drv_spool_get(self->changes, key, strlen(key) + 1, &item, error) && item;
}

char *drv_diff_plan_name_if_unlisted(DrvDiffPlan *self, const char *later, GError **error)
{
    g_autofree char *path = drv_renames_apply(self->origins, later, error);

    if (!path || has_change(self, 'M', path, (int)strlen(path), error))
        return NULL;
    if (!g_str_equal(path, later)) /* what was created under its old name is another file */
        return *error ? NULL : g_steal_pointer(&path);
    for (const char *end = strchr(path, 0); end && !*error; end = memrchr(path, '/', end - path)) {
        if (has_change(self, '+', path, (int)(end - path), error))
            return NULL;
    }
    return *error ? NULL : g_steal_pointer(&path);
}

char *drv_diff_plan_later_name(DrvDiffPlan *self, const char *path, GError **error)
{
    return drv_renames_apply(self->renames, path, error);
}

gboolean drv_diff_plan_is_void(const DrvDiffPlan *self)
{
    return self->is_void;
}

/* What is parked sorts backwards, and so comes before its directory. */
static gboolean add_step(DrvDiffPlan *self, DrvStepKind kind, const char *before, const char *after, GError **error)
{
    gboolean parks = kind <= DRV_STEP_REMOVE;
    g_autoptr(GByteArray) key = g_byte_array_append(g_byte_array_new(), &(guint8){parks ? 0 : kind}, 1);
    const DrvStep step = {kind, self->number, before ?: "", after};

    drv_bytes_append_text(key, parks ? before : after);
    for (guint i = 1; parks && i < key->len; i++)
        key->data[i] ^= 0xff;
    return drv_spool_put_record(self->steps, key->data, key->len, drv_step_fields, &step, error);
}

/* A change names its directory as the earlier tree does. Only a modification follows a rename of the path itself:
 * what is created or deleted there is another file. */
static char *later_name(DrvDiffPlan *self, char label, const char *path, GError **error)
{
    const char *slash = strrchr(path, '/');

    if (label == 'M')
        return drv_renames_apply(self->renames, path, error);
    g_autofree char *directory = g_strndup(path, slash ? slash - path : 0);
    g_autofree char *moved = drv_renames_apply(self->renames, directory, error);
    return moved ? drv_path_join(moved, slash ? slash + 1 : path) : NULL;
}

static gboolean plan_change(GBytes *item, gpointer data, GError **error)
{
    DrvDiffPlan *self = data;
    DrvChange change;

    drv_record_unpack(change_fields, item, &change);
    const char label = change.label, *earlier = change.path;
    g_autofree char *later = label == 'R' ? g_strdup(change.target) : later_name(self, label, earlier, error);
    if (!later)
        return FALSE;
    const char *before = below(self->scope, self->undoes ? later : earlier);
    const char *after = below(self->scope, self->undoes ? earlier : later);
    gboolean goes = label == 'R' || label == (self->undoes ? '+' : '-');
    gboolean comes = label == 'R' || label == (self->undoes ? '-' : '+');
    self->number++;
    if (label == 'R' && before && after)
        return add_step(self, DRV_STEP_PARK, before, after, error) &&
               add_step(self, DRV_STEP_PLACE, before, after, error);
    if (goes && before)
        return add_step(self, DRV_STEP_REMOVE, before, after ?: before, error);
    if (after && (comes || label == 'M'))
        return add_step(self, comes ? DRV_STEP_CREATE : DRV_STEP_UPDATE, NULL, after, error);
    return drv_proceed(error);
}

static gboolean visit_step(GBytes *item, gpointer data, GError **error)
{
    const Visitor *visitor = data;
    DrvStep step;

    drv_record_unpack(drv_step_fields, item, &step);
    return drv_proceed(error) && visitor->visit(&step, visitor->data, error);
}

gboolean drv_diff_plan_each(DrvDiffPlan *self, DrvStepVisit visit, gpointer data, GError **error)
{
    return drv_spool_each(self->changes, plan_change, self, error) && drv_spool_clear(self->changes, error) &&
           drv_spool_each(self->steps, visit_step, &(Visitor){visit, data}, error);
}
