/* The planner of snapshot diffs, on random histories of a model of HDFS. */
#include "snapshot/plan.h"

#include "base/path.h"

#define INODES 64
#define HISTORIES 1500

typedef struct {
    int parent; /* -1: deleted, or not made yet */
    char name;
    gboolean is_directory;
    int version;
} Inode;

/* Inode 0 is the root. */
typedef struct {
    Inode inodes[INODES];
    int count;
} Tree;

/* NULL if it is not in the tree. */
static char *path_of(const Tree *tree, int id)
{
    g_autofree char *above =
        id > 0 && id < tree->count && tree->inodes[id].parent >= 0 ? path_of(tree, tree->inodes[id].parent) : NULL;

    return id == 0 ? g_strdup("") : above ? drv_path_join(above, (char[]){tree->inodes[id].name, 0}) : NULL;
}

static gboolean is_under(const Tree *tree, int id, int ancestor)
{
    return id == ancestor || (id > 0 && is_under(tree, tree->inodes[id].parent, ancestor));
}

static int pick(const Tree *tree, GRand *random, gboolean needs_directory)
{
    for (;;) {
        int id = g_rand_int_range(random, 0, tree->count);
        if (is_under(tree, id, 0) && (!needs_directory || tree->inodes[id].is_directory))
            return id;
    }
}

static void change(Tree *tree, GRand *random, int kinds)
{
    int kind = g_rand_int_range(random, 0, kinds), parent = pick(tree, random, TRUE), id = pick(tree, random, FALSE);
    char name = (char)g_rand_int_range(random, 'a', 'e');
    gboolean is_free = TRUE;

    for (int i = 1; i < tree->count; i++)
        is_free &= tree->inodes[i].parent != parent || tree->inodes[i].name != name;
    if (kind < 3 && is_free && tree->count < INODES)
        tree->inodes[tree->count++] = (Inode){parent, name, kind > 0, 0};
    else if (kind == 3 && id > 0)
        tree->inodes[id].parent = -1;
    else if (kind == 4)
        tree->inodes[id].version += !tree->inodes[id].is_directory;
    else if (kind > 4 && is_free && !is_under(tree, parent, id))
        tree->inodes[id] = (Inode){parent, name, tree->inodes[id].is_directory, tree->inodes[id].version};
}

static gboolean has_moved(const Tree *old, const Tree *new, int id)
{
    return id >= old->count || old->inodes[id].parent != new->inodes[id].parent ||
           old->inodes[id].name != new->inodes[id].name;
}

/* The NameNode does not look into what is deleted or created, so what moves out of there counts as created. */
static gboolean is_followed(const Tree *old, const Tree *new, int id)
{
    return id == 0 ||
           (id > 0 && id < old->count && is_under(new, id, 0) && is_followed(old, new, old->inodes[id].parent));
}

static void tell(DrvDiffPlan *plan, char label, char *path, char *target)
{
    for (int repeats = 0; repeats < 1 + (label == 'R'); repeats++)
        g_assert_true(drv_diff_plan_add(&(DrvChange){label, path, target}, plan, NULL));
    g_free(path);
    g_free(target);
}

static void report(const Tree *old, const Tree *new, DrvDiffPlan *plan)
{
    for (int id = new->count - 1; id > 0; id--) {
        const Inode *now = &new->inodes[id];
        gboolean follows = is_followed(old, new, id);
        if (follows && has_moved(old, new, id))
            tell(plan, 'R', path_of(old, id), path_of(new, id));
        if (follows && (now->is_directory || now->version != old->inodes[id].version))
            tell(plan, 'M', path_of(old, id), NULL);
        if (!follows && id < old->count && is_followed(old, new, old->inodes[id].parent))
            tell(plan, '-', path_of(old, id), NULL);
        g_autofree char *directory = !follows && is_followed(old, new, now->parent) ? path_of(old, now->parent) : NULL;
        if (directory)
            tell(plan, '+', drv_path_join(directory, (char[]){now->name, 0}), NULL);
    }
}

/* From each path in the scope to its inode and version. */
static GHashTable *flatten(const Tree *tree, const char *scope)
{
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (int id = 1; id < tree->count; id++) {
        g_autofree char *path = path_of(tree, id);
        const char *inner = path && *scope ? drv_path_below(scope, path) : path;
        if (inner && *inner)
            g_hash_table_insert(paths, g_strdup(inner), GINT_TO_POINTER(id * 1000 + tree->inodes[id].version));
    }
    return paths;
}

typedef struct {
    GHashTable *target, *wanted, *placed;
    guint renames;
} Replay;

static GPtrArray *paths_under(GHashTable *paths, const char *directory)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter each;
    gpointer path = NULL;

    for (g_hash_table_iter_init(&each, paths); g_hash_table_iter_next(&each, &path, NULL);) {
        if (drv_path_below(directory, path))
            g_ptr_array_add(found, g_strdup(path));
    }
    return found;
}

static void move(GHashTable *target, const char *from, const char *to)
{
    g_autoptr(GPtrArray) paths = paths_under(target, from);

    g_assert_true(g_hash_table_contains(target, from) && (!to || !g_hash_table_contains(target, to)));
    for (guint i = 0; i < paths->len; i++) {
        if (to)
            g_hash_table_insert(target, drv_path_join(to, drv_path_below(from, paths->pdata[i])),
                                g_hash_table_lookup(target, paths->pdata[i]));
        g_hash_table_remove(target, paths->pdata[i]);
    }
}

static void copy(Replay *self, const char *path, gboolean descends)
{
    g_autoptr(GPtrArray) below = paths_under(self->wanted, path);

    g_assert_true(g_hash_table_contains(self->wanted, path));
    g_hash_table_insert(self->target, g_strdup(path), g_hash_table_lookup(self->wanted, path));
    for (guint i = 0; descends && i < below->len; i++) {
        const char *child = below->pdata[i];
        if (strlen(child) == strlen(path) + 2 && !g_hash_table_contains(self->placed, child))
            copy(self, child, TRUE);
    }
}

static gboolean take_step(const DrvStep *step, gpointer data, G_GNUC_UNUSED GError **error)
{
    Replay *self = data;
    g_autofree char *aside = g_strdup_printf("parked%" G_GUINT64_FORMAT, step->number);

    if (step->kind <= DRV_STEP_REMOVE) {
        move(self->target, step->before, step->kind == DRV_STEP_PARK ? aside : NULL);
    } else if (step->kind == DRV_STEP_PLACE) {
        move(self->target, aside, step->after);
        g_hash_table_add(self->placed, g_strdup(step->after));
        self->renames++;
    } else if (*step->after) {
        copy(self, step->after, step->kind == DRV_STEP_CREATE);
    }
    return TRUE;
}

static guint replay(const Tree *old, const Tree *new, const char *scope, gboolean undoes)
{
    g_autoptr(DrvDiffPlan) plan = drv_diff_plan_new(scope, undoes);
    g_autoptr(GHashTable) target = flatten(undoes ? new : old, scope), wanted = flatten(undoes ? old : new, scope);
    g_autoptr(GHashTable) placed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Replay self = {target, wanted, placed, 0};
    GHashTableIter each;
    gpointer path = NULL, value = NULL;

    report(old, new, plan);
    g_assert_true(*scope || !drv_diff_plan_is_void(plan));
    if (drv_diff_plan_is_void(plan))
        return 0;
    g_assert_true(drv_diff_plan_each(plan, take_step, &self, NULL));
    for (g_hash_table_iter_init(&each, wanted); g_hash_table_iter_next(&each, &path, &value);)
        g_assert_cmpint(GPOINTER_TO_INT(g_hash_table_lookup(target, path)), ==, GPOINTER_TO_INT(value));
    g_assert_cmpuint(g_hash_table_size(target), ==, g_hash_table_size(wanted));
    return self.renames;
}

static void any_history_replays(void)
{
    guint renames = 0;

    for (guint seed = 0; seed < HISTORIES; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Tree old = {{{-1, 0, TRUE, 0}}, 1};
        for (int i = 0; i < 30; i++)
            change(&old, random, 3);
        Tree new = old;
        for (guint i = 0; i < seed % 40; i++)
            change(&new, random, 10);
        renames += replay(&old, &new, "", FALSE) + replay(&old, &new, "", TRUE);
        renames += replay(&old, &new, seed % 3 ? "a" : "b/c", seed % 2 == 0);
    }
    g_assert_cmpuint(renames / HISTORIES, >=, 4);
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/replay/any-history-replays-forwards-backwards-and-in-a-subdirectory", any_history_replays);
    return g_test_run();
}
