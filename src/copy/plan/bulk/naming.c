/* From sources to outputs: each file's new name, or the outputs of its group. */
#include "copy/plan/bulk/private.h"

#include "base/path.h"
#include "state/names.h"

#define MAX_DIGITS 18

static char *directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');

    return g_strndup(path, slash ? (gsize)(slash - path) : 0);
}

/* Adds the directories above `path` that `*previous` does not lie in: to the folders, or else to the names. */
static void add_parents(DrvBulk *self, const char *path, gboolean to_folders, char **previous)
{
    g_autofree char *parent = directory_of(path), *known = *previous;

    *previous = g_strdup(parent);
    for (char *end = strchr(parent, 0); end && end > parent; end = strrchr(parent, '/')) {
        *end = 0;
        if (known && drv_path_below(parent, known))
            return;
        const DrvBulkRow row = {.kind = DRV_BULK_DIRECTORY, .path = parent, .count = 1};
        to_folders ? drv_bulk_put(self, self->folders, &row, parent, NULL) : drv_bulk_put_name(self, &row);
    }
}

typedef struct {
    DrvBulk *bulk;
    GBytes *previous; /* the row before */
    char *folder, *directory;
    guint64 files; /* named so far, outside groups */

    /* Of the group at hand. */
    char *group, *name, *stem;
    guint64 highest, number;
    DrvFileOrigin output;
    GBytes *first; /* its first member */
} Naming;

static void naming_clear(Naming *self)
{
    g_clear_pointer(&self->previous, g_bytes_unref);
    g_clear_pointer(&self->first, g_bytes_unref);
    g_free(self->folder);
    g_free(self->directory);
    g_free(self->group);
    g_free(self->name);
    g_free(self->stem);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Naming, naming_clear)

static void add_output(Naming *self, const DrvBulkRow *output)
{
    const char *name = drv_path_name(output->path);

    if (!drv_path_is_name(name) || drv_is_reserved(&(DrvEntry){.name = name}) ||
        g_strcmp0(output->path, self->bulk->spec->reserved) == 0)
        drv_bulk_refuse(self->bulk, output->path, "rename the source, or leave it out",
                        "no copy can be called %s: the job needs that name itself", output->path);
    add_parents(self->bulk, output->path, FALSE, &self->directory);
    drv_bulk_put_name(self->bulk, output);
}

static void add_file(Naming *self, const char *path, const DrvBulkRow *first, DrvFileOrigin origin)
{
    origin.source_path = first->path;
    add_output(self, &(DrvBulkRow){DRV_BULK_OUTPUT, path, .entry = first->entry, .count = self->bulk->outputs++,
                                   .origin = origin});
}

static void name_file(Naming *self, const DrvBulkRow *source)
{
    const DrvBulkSpec *spec = self->bulk->spec;
    g_autofree char *stem = spec->recodes ? drv_bulk_stem(source->path) : g_strdup(source->path);
    g_autofree char *path = g_strconcat(stem, spec->codec ? spec->codec->suffix : "", NULL);
    gboolean is_recoded = spec->codec || !g_str_equal(stem, source->path);

    if (spec->numbers_files) {
        g_autofree char *plain = path;
        const char *name = drv_path_name(plain);
        path = g_strdup_printf("%.*s%" G_GUINT64_FORMAT "%s", (int)(name - plain), plain,
                               spec->first_number + self->files++, name);
    }
    add_file(self, self->bulk->only_name ?: path, source,
             (DrvFileOrigin){.conversion = is_recoded ? DRV_RECODED : DRV_AS_IS, .codec = spec->codec});
}

static void add_to_group(DrvBulk *self, const DrvBulkRow *source)
{
    g_autofree char *name = drv_bulk_stem(drv_path_name(source->label)), *plain = drv_bulk_stem(source->path);

    if (g_str_has_suffix(plain, ".orc") || g_str_has_suffix(plain, ".parquet"))
        drv_bulk_refuse(self, source->path, "leave such files out of the groups",
                        "cannot join %s%s with others: ORC and Parquet files do not survive that", self->run->from->url,
                        source->entry.path);
    drv_bulk_put(self, self->groups, source, name, "1", source->label, source->path, NULL);
}

static gboolean on_source(GBytes *item, gpointer data, GError **error)
{
    Naming *self = data;
    DrvBulk *bulk = self->bulk;
    g_autoptr(GBytes) previous = g_steal_pointer(&self->previous);
    const DrvBulkRow row = drv_bulk_row_unpack(item),
                     before = previous ? drv_bulk_row_unpack(previous) : (DrvBulkRow){0};

    self->previous = g_bytes_new(g_bytes_get_data(item, NULL), g_bytes_get_size(item));
    if (row.kind == DRV_BULK_SKIPPED)
        return drv_proceed(error);
    if (row.entry.type == DRV_ENTRY_FILE)
        drv_run_notify(bulk->run, (DrvOutcome){DRV_PLANNED, NULL, row.path, .source = &row.entry});
    if (row.entry.type == DRV_ENTRY_FILE && before.kind == DRV_BULK_SKIPPED && g_str_equal(before.path, row.path) &&
        before.count == row.entry.size) {
        bulk->run->report->files_skipped++;
        bulk->run->report->bytes_skipped += row.entry.size;
        drv_run_notify(bulk->run, (DrvOutcome){DRV_SKIPPED, before.label, row.path, .source = &row.entry});
        return drv_proceed(error);
    }
    add_parents(bulk, row.path, TRUE, &self->folder);
    if (row.entry.type == DRV_ENTRY_DIRECTORY) {
        const DrvBulkRow directory = {.kind = DRV_BULK_DIRECTORY, .path = row.path};
        drv_bulk_put(bulk, bulk->folders, &directory, row.path, NULL);
        add_output(self, &directory);
    } else if (bulk->spec->joins) {
        add_to_group(bulk, &row);
    } else {
        name_file(self, &row);
    }
    return drv_proceed(error);
}

gboolean drv_bulk_name_files(DrvBulk *self, GError **error)
{
    g_auto(Naming) naming = {.bulk = self};

    return drv_spool_each(self->sources, on_source, &naming, error) && drv_spool_clear(self->sources, error);
}

/* "a12" may be the twelfth of "a" or the second of "a1". */
void drv_bulk_note_numbers(DrvBulk *self, const char *name)
{
    g_autofree char *stem = drv_bulk_stem(name);
    gsize length = strlen(stem);

    if (self->spec->counts_outputs)
        drv_bulk_put(self, self->groups, &(DrvBulkRow){.path = stem}, stem, "0", "", NULL);
    for (gsize digits = 1; digits <= MIN(length, MAX_DIGITS) && g_ascii_isdigit(name[length - digits]); digits++) {
        g_autofree char *group = g_strndup(stem, length - digits);
        const DrvBulkRow row = {.path = group, .count = g_ascii_strtoull(stem + length - digits, NULL, 10)};
        drv_bulk_put(self, self->groups, &row, group, "0", stem + length - digits, NULL);
    }
}

/* By default an output's number counts the members so far, so that no two of a group are the same. */
static char *next_number(Naming *self)
{
    if (!self->bulk->spec->counts_outputs)
        return g_strdup_printf("%" G_GUINT64_FORMAT, self->number += self->output.members.count);
    guint64 index = self->number++;
    return index ? g_strdup_printf("%" G_GUINT64_FORMAT, index) : g_strdup("");
}

static void close_output(Naming *self)
{
    DrvFileOrigin *output = &self->output;

    if (output->members.count == 0)
        return;
    g_autofree char *number = next_number(self);
    g_autofree char *path = g_strconcat(self->stem, number, output->codec ? output->codec->suffix : "", NULL);
    g_autoptr(GBytes) item = g_steal_pointer(&self->first);
    const DrvBulkRow first = drv_bulk_row_unpack(item);
    add_file(self, path, &first, *output);
    output->members = (DrvMembers){0};
}

/* The outputs lie in the directory of the first member, and unless the job says otherwise they have its codec. */
static void start_group(Naming *self, const DrvBulkRow *first)
{
    const DrvBulkSpec *spec = self->bulk->spec;
    g_autofree char *directory = directory_of(first->path);

    g_free(self->group);
    g_free(self->stem);
    self->group = g_strdup(first->label);
    self->stem = g_strconcat(directory, *directory ? "/" : "", self->name, NULL);
    drv_bulk_put(self->bulk, self->bulk->stems, first, self->stem, NULL);
    self->number = spec->adds ? self->highest : 0;
    self->output.conversion = DRV_JOINED;
    self->output.codec = spec->recodes ? spec->codec : drv_codec_by_suffix(first->path, NULL);
}

static gboolean on_member(GBytes *item, gpointer data, GError **error)
{
    Naming *self = data;
    const DrvBulkRow row = drv_bulk_row_unpack(item);
    g_autofree char *name =
        row.kind == DRV_BULK_EXISTING ? g_strdup(row.path) : drv_bulk_stem(drv_path_name(row.label));
    guint64 limit = self->bulk->spec->target_size ?: G_MAXUINT64;

    if (g_strcmp0(name, self->name) != 0) {
        g_free(self->name);
        self->name = g_steal_pointer(&name);
        self->highest = 0;
    }
    if (row.kind == DRV_BULK_EXISTING) {
        self->highest = MAX(self->highest, row.count + (self->bulk->spec->counts_outputs ? 1 : 0));
        return drv_proceed(error);
    }
    gboolean starts = g_strcmp0(row.label, self->group) != 0;
    if (starts || self->output.members.bytes + row.entry.size > limit)
        close_output(self);
    if (starts)
        start_group(self, &row);
    self->first = self->first ?: g_bytes_new(g_bytes_get_data(item, NULL), g_bytes_get_size(item));
    return drv_proceed(error) &&
           drv_members_add(&self->output.members, &self->bulk->members, row.path, &row.entry, error);
}

gboolean drv_bulk_cut_groups(DrvBulk *self, GError **error)
{
    g_auto(Naming) naming = {.bulk = self};

    if (!drv_spool_each(self->groups, on_member, &naming, error))
        return FALSE;
    close_output(&naming);
    return drv_spool_clear(self->groups, error);
}
