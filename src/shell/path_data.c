#include "shell/path_data.h"

#include "base/context.h"
#include "base/path.h"
#include "base/record.h"
#include "base/units.h"
#include "hadoop/rpc.h"
#include "storage/cluster.h"
#include "storage/location/glob.h"
#include "storage/stale_prefix.h"
#include "storage/location/url.h"
#include "storage/whole_file.h"

#define SPOOL_MEMORY DRV_MIB
#define NOMINAL_BLOCK_SIZE (32 * DRV_MIB)

static const DrvField fields[] = {
    DRV_ENTRY_FIELD(DrvPathData, entry), DRV_FIELD(DrvPathData, exists), DRV_FIELD(DrvPathData, shown), {0}};

DrvPathData drv_path_data_unpack(GBytes *bytes)
{
    DrvPathData self = {0};

    drv_record_unpack(fields, bytes, &self);
    return self;
}

DrvPathData *drv_path_data_copy(const DrvPathData *self)
{
    return drv_record_copy(fields, self, sizeof *self);
}

static DrvPathData item_of(const DrvEntry *entry, const char *shown)
{
    DrvPathData self = {*entry, TRUE, shown};

    if (!drv_path_data_can(&self, DRV_CAP_CLUSTER)) {
        self.entry.replication = 1;
        self.entry.block_size = NOMINAL_BLOCK_SIZE;
    }
    if (!drv_path_data_can(&self, DRV_CAP_ATTRIBUTES)) {
        self.entry.mode = entry->type == DRV_ENTRY_DIRECTORY ? 0777 : 0666;
        self.entry.owner = self.entry.group = drv_hadoop_user();
    }
    self.entry.owner = self.entry.owner ?: "";
    self.entry.group = self.entry.group ?: "";
    self.entry.mode &= 01777;
    return self;
}

gboolean drv_path_data_read_access(const DrvPathData *self, DrvPathData *exact, DrvAttributes **access, GError **error)
{
    *exact = *self;
    if (!drv_path_data_can(self, DRV_CAP_ACCESS_CONTROL))
        return TRUE;
    *access = drv_cluster_get_access(self->entry.storage, self->entry.path, error);
    if (!*access)
        return FALSE;
    exact->entry.mode = (*access)->mode;
    exact->entry.owner = (*access)->owner;
    exact->entry.group = (*access)->group;
    return TRUE;
}

gboolean drv_path_data_fail_missing(GError **error)
{
    return drv_fail(error, DRV_ERROR_NOT_FOUND, "No such file or directory");
}

gboolean drv_path_data_fail_existing(GError **error)
{
    return drv_fail(error, DRV_ERROR_EXISTS, "File exists");
}

gboolean drv_path_data_expect_file(const DrvPathData *self, GError **error)
{
    return self->entry.type == DRV_ENTRY_FILE ||
           drv_fail(error, DRV_ERROR_FAILED, "%s",
                    drv_path_data_is_directory(self) ? "Is a directory" : self->entry.problem);
}

gboolean drv_path_data_expect_directory(const DrvPathData *self, GError **error)
{
    if (!self->exists)
        return drv_path_data_fail_missing(error);
    return drv_path_data_is_directory(self) || drv_fail(error, DRV_ERROR_FAILED, "Is not a directory");
}

/* A path that is typed as a directory is its own parent. */
gboolean drv_path_data_expect_parent(const DrvPathData *self, GError **error)
{
    const char *last = drv_path_name(self->shown);
    g_autofree char *parent = drv_path_parent(self->entry.path);
    g_autoptr(DrvEntry) found = drv_path_is_name(last) ? drv_storage_find(self->entry.storage, parent, error) : NULL;

    if (found || *error)
        return found != NULL;
    g_autofree char *url = drv_storage_qualify(self->entry.storage, self->entry.path);
    return drv_fail(error, DRV_ERROR_NOT_FOUND, "No such file or directory: `%s'", url);
}

gboolean drv_path_data_create(const DrvPathData *self, GError **error)
{
    g_autofree char *temp_name = drv_scratch_name();

    return drv_storage_save(self->entry.storage, &(DrvWriteSpec){.path = self->entry.path, .temp_name = temp_name},
                            NULL, error);
}

static DrvPathData *find_at(DrvStorage *storage, const char *path, const char *shown, GError **error)
{
    g_autoptr(DrvEntry) entry = drv_storage_find(storage, path, error);
    DrvPathData self =
        entry ? item_of(entry, shown)
              : (DrvPathData){{.path = path, .name = drv_path_name(path), .storage = storage}, FALSE, shown};

    return *error ? NULL : drv_path_data_copy(&self);
}

DrvPathData *drv_path_data_find(const DrvShell *shell, const char *text, DrvBarePath bare, GError **error)
{
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_stores_open(shell->stores, text, bare, &path, error);

    return storage ? find_at(storage, path, text, error) : NULL;
}

static char *show_child(const DrvPathData *directory, const char *name)
{
    if (g_str_equal(directory->shown, "."))
        return g_strdup(name);
    return g_strconcat(directory->shown, g_str_has_suffix(directory->shown, "/") ? "" : "/", name, NULL);
}

DrvPathData *drv_path_data_find_child(const DrvPathData *directory, const char *name, GError **error)
{
    g_autofree char *path = drv_path_join(directory->entry.path, name), *shown = show_child(directory, name);

    return find_at(directory->entry.storage, path, shown, error);
}

typedef struct {
    DrvSpool *items;
    const DrvPathData *directory;
    DrvListOrder order;
    gboolean is_reversed;

    /* Of a glob. */
    guint operand;
    const char *prefix; /* what stands before an absolute path */
    const char *base;   /* or NULL: what paths are shown relative to */
} Expansion;

static void append_number(GString *key, guint64 number)
{
    g_string_append_len(key, (const char *)&(guint64){GUINT64_TO_BE(number)}, sizeof number);
}

/* Java sorts paths as URIs, and HDFS lists names by their bytes taken as signed. */
static gboolean keep(const Expansion *self, const DrvPathData *item, GError **error)
{
    const DrvEntry *entry = &item->entry;
    g_autoptr(GString) key = g_string_new(NULL);
    guint8 flip = self->order == DRV_BY_NAME && self->is_reversed ? 0xff : 0;
    gint64 rank = self->order == DRV_BY_MTIME   ? entry->mtime / DRV_NS_PER_MS
                  : self->order == DRV_BY_ATIME ? entry->atime / DRV_NS_PER_MS
                  : self->order == DRV_BY_SIZE  ? (gint64)entry->size
                                                : 0;

    append_number(key, self->directory ? (guint64)G_MAXINT64 + (self->is_reversed ? rank : -rank) : self->operand);
    gsize start = key->len;
    if (self->order == DRV_AS_LISTED) {
        g_string_append(key, entry->name);
        flip = drv_path_data_can(item, DRV_CAP_CLUSTER) ? 0x80 : 0;
    } else {
        g_string_append_uri_escaped(key, self->directory ? entry->name : entry->path, "!$&'()*+,;=:@/", TRUE);
    }
    for (gsize i = start; i < key->len; i++)
        key->str[i] = (char)(key->str[i] ^ flip);
    g_string_append_c(g_string_append_c(key, flip == 0xff ? '\xff' : 0), (char)entry->type);
    return drv_spool_put_record(self->items, key->str, key->len, fields, item, error);
}

static char *relative_to(const char *base, const char *path)
{
    g_autoptr(GString) steps = g_string_new(NULL);
    g_autofree char *shared = g_strdup(base);

    while (!drv_path_below(shared, path)) {
        g_autofree char *inner = shared;
        shared = drv_path_parent(inner);
        g_string_append(steps, steps->len ? "/.." : "..");
    }
    const char *rest = drv_path_below(shared, path);
    return steps->len || *rest ? drv_path_join(steps->str, rest) : g_strdup(".");
}

static gboolean keep_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    const Expansion *self = data;
    g_autofree char *shown = self->directory ? show_child(self->directory, entry->name)
                             : self->base    ? relative_to(self->base, entry->path)
                                             : g_strconcat(self->prefix, entry->path, NULL);
    DrvPathData item = item_of(entry, shown);

    return keep(self, &item, error);
}

/* A path without wildcards is kept even if it is missing. */
static gboolean expand_glob(const DrvShell *shell, Expansion self, const char *text, GError **error)
{
    g_auto(DrvUrl) url = {0};
    g_autofree char *pattern = NULL, *base = NULL;
    DrvStorage *storage = drv_stores_open(shell->stores, text, DRV_BARE_IS_DEFAULT_FS, &pattern, error);
    guint64 before = drv_spool_count(self.items);

    if (!storage || !drv_url_parse(&url, text, error))
        return FALSE;
    gboolean is_relative = !url.scheme && *text != '/';
    if (is_relative && !drv_stores_open(shell->stores, ".", DRV_BARE_IS_DEFAULT_FS, &base, error))
        return FALSE;
    g_autofree char *prefix = url.scheme ? g_strconcat(url.scheme, "://", url.authority, NULL) : g_strdup("");
    self.prefix = prefix;
    self.base = base;
    if (!drv_storage_glob(storage, pattern, keep_entry, &self, error))
        return FALSE;
    g_autofree char *path = drv_glob_plain_path(pattern), *shown = drv_glob_plain_path(text);
    if (drv_spool_count(self.items) > before || !path)
        return drv_spool_count(self.items) > before || drv_path_data_fail_missing(error);
    return keep(&self,
                &(DrvPathData){{.path = path, .name = drv_path_name(path), .storage = storage}, FALSE, shown ?: text},
                error);
}

static gboolean expand(const DrvShell *shell, Expansion self, DrvOperands kind, const char *text, GError **error)
{
    if (kind == DRV_OPERANDS_GLOB || kind == DRV_OPERANDS_OPTIONAL)
        return expand_glob(shell, self, text, error);
    g_autoptr(DrvPathData) item =
        drv_path_data_find(shell, text, kind == DRV_OPERANDS_LOCAL ? DRV_BARE_IS_LOCAL : DRV_BARE_IS_DEFAULT_FS, error);
    return item && keep(&self, item, error);
}

/* A bad glob or URL ends the run before it starts, though not as a usage error, which the stock tool never calls it.
 * A bare path that drover refuses is one, so that -test does not seem to have answered. */
static gboolean refuse_operand(const DrvShell *shell, const char *text, GError **error)
{
    gboolean is_refused = !drv_location_check_bare(text, DRV_BARE_IS_DEFAULT_FS, drv_stores_conf(shell->stores), NULL);

    if (drv_error_is(*error, DRV_ERROR_USAGE) && *text && !is_refused)
        drv_error_recode(error, DRV_ERROR_FAILED);
    return drv_prefix(error, "`%s': ", text);
}

DrvSpool *drv_path_data_expand(const DrvShell *shell, DrvOperands kind, GError **error)
{
    g_autoptr(DrvSpool) items = drv_spool_new(SPOOL_MEMORY);
    char **operands = *shell->operands ? shell->operands : (char *[]){".", NULL};

    for (guint i = 0; operands[i]; i++) {
        if (expand(shell, (Expansion){.items = items, .order = DRV_BY_NAME, .operand = i}, kind, operands[i], error))
            continue;
        if (kind == DRV_OPERANDS_OPTIONAL && drv_error_is_absence(*error)) {
            g_clear_error(error);
        } else if (!drv_shell_fail(shell, operands[i], error)) {
            refuse_operand(shell, operands[i], error);
            return NULL;
        }
    }
    return g_steal_pointer(&items);
}

DrvPathData *drv_path_data_match(const DrvShell *shell, const char *text, GError **error)
{
    g_autoptr(DrvSpool) items = drv_spool_new(SPOOL_MEMORY);

    if (expand_glob(shell, (Expansion){.items = items, .order = DRV_BY_NAME}, text, error) &&
        drv_spool_count(items) > 1)
        drv_error_set(error, DRV_ERROR_FAILED, "Too many matches");
    g_autoptr(GBytes) only = *error ? NULL : drv_spool_pop_last(items, error);
    if (!only) {
        refuse_operand(shell, text, error);
        return NULL;
    }
    DrvPathData item = drv_path_data_unpack(only);
    return drv_path_data_copy(&item);
}

DrvSpool *drv_path_data_list(const DrvPathData *directory, DrvListOrder order, gboolean is_reversed, GError **error)
{
    g_autoptr(DrvSpool) items = drv_spool_new(SPOOL_MEMORY);
    Expansion self = {.items = items, .directory = directory, .order = order, .is_reversed = is_reversed};

    if (!drv_storage_list(directory->entry.storage, directory->entry.path, DRV_LIST_FOLLOW, keep_entry, &self, error) &&
        !drv_storage_forgive_stale_prefix(directory->entry.storage, directory->entry.path, error))
        return NULL;
    return g_steal_pointer(&items);
}

static gboolean visit_item(GBytes *bytes, gpointer data, GError **error)
{
    const DrvVisitor *self = data;
    DrvPathData item = drv_path_data_unpack(bytes);

    if (drv_proceed(error) && !item.exists && !self->takes_missing)
        drv_path_data_fail_missing(error);
    gboolean descends = self->recurses && drv_path_data_is_directory(&item);
    if (!*error && self->visit(self->shell, &item, self->data, error) && descends)
        drv_visit_children(self, &item, DRV_AS_LISTED, error);
    return !*error || drv_shell_fail(self->shell, item.shown, error);
}

gboolean drv_visit_paths(const DrvVisitor *self, DrvSpool *items, GError **error)
{
    return drv_spool_each(items, visit_item, (gpointer)self, error);
}

gboolean drv_visit_children(const DrvVisitor *self, const DrvPathData *directory, DrvListOrder order, GError **error)
{
    g_autoptr(DrvSpool) children = drv_path_data_list(directory, order, FALSE, error);

    return children && drv_visit_paths(self, children, error);
}

gboolean drv_visit_operands(const DrvVisitor *self, GError **error)
{
    g_autoptr(DrvSpool) items = drv_path_data_expand(self->shell, self->operands, error);

    return items && drv_visit_paths(self, items, error);
}
