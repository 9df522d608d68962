#include "distcp/distcp.h"

#include "base/path.h"
#include "base/units.h"
#include "copy/commit/layout.h"
#include "copy/engine.h"
#include "distcp/atomic.h"
#include "distcp/filter.h"
#include "distcp/log.h"
#include "snapshot/diff.h"
#include "storage/location/glob.h"
#include "storage/location/overlap.h"
#include "storage/whole_file.h"

typedef struct {
    DrvStores *stores;
    DrvReport *report;
    DrvSpool *entries; /* by URL */
    guint64 matches;
    gboolean lacks_cluster;
    DrvStorage *other_cluster; /* the target's store, if no source is meant to share its name service */
} Sources;

typedef struct {
    DrvDistcpFilter *filter;
    DrvDistcpLog *log;
} Hooks;

static gboolean add_source(const DrvEntry *entry, gpointer data, GError **error)
{
    Sources *self = data;
    g_autofree char *url = drv_storage_url(entry->storage, entry->path);
    self->matches++;
    self->lacks_cluster |= !drv_storage_can(entry->storage, entry->path, DRV_CAP_CLUSTER);
    return drv_spool_put_record(self->entries, url, strlen(url), drv_entry_fields, entry, error);
}

static gboolean add_matches(GBytes *item, gpointer data, GError **error)
{
    Sources *self = data;
    const char *text = g_bytes_get_data(item, NULL);
    g_autofree char *pattern = NULL;
    DrvStorage *storage = drv_stores_open(self->stores, text, DRV_BARE_IS_DEFAULT_FS, &pattern, error);

    self->matches = 0;
    if (storage && self->other_cluster && !drv_overlap_expect_two_clusters(storage, self->other_cluster, error))
        return FALSE;
    if (!storage || !drv_storage_glob(storage, pattern, add_source, self, error))
        return drv_prefix(error, "cannot use the source %s: ", storage ? text : "");
    if (self->matches == 0)
        self->report->stopped_by = "no-source";
    return self->matches > 0 ||
           drv_fail(error, DRV_ERROR_NOT_FOUND, "the source %s%s does not exist", storage->url, pattern);
}

static gboolean add_text(const char *text, gpointer texts, GError **error)
{
    return drv_spool_put_text(texts, text, text, error);
}

static gboolean read_list(Sources *self, const char *list, DrvSpool *texts, GError **error)
{
    g_autofree char *path = NULL;
    DrvStorage *storage = drv_stores_open(self->stores, list, DRV_BARE_IS_DEFAULT_FS, &path, error);
    g_autoptr(DrvEntry) file = storage ? drv_storage_stat(storage, path, error) : NULL;

    if (file && file->type != DRV_ENTRY_FILE)
        return drv_fail(error, DRV_ERROR_USAGE, "-f %s is not a file", list);
    if (!file || !drv_storage_read_lines(file, add_text, texts, error))
        return drv_prefix(error, "cannot read the list of sources %s: ", file ? "" : list);
    return drv_spool_count(texts) > 0 || drv_fail(error, DRV_ERROR_USAGE, "-f %s names no source", list);
}

static gboolean find_sources(Sources *self, const DrvDistcp *options, GError **error)
{
    g_autoptr(DrvSpool) texts = drv_spool_new(DRV_MIB);

    for (guint i = 0; options->sources && i < options->sources->len; i++) {
        if (!add_text(options->sources->pdata[i], texts, error))
            return FALSE;
    }
    return (!options->list || read_list(self, options->list, texts, error)) &&
           drv_spool_each(texts, add_matches, self, error);
}

/* A checksum type cannot be kept without the block size. */
static gboolean parse_kept(const char *letters, DrvKeep *keep, GError **error)
{
    static const char known[] = DRV_KEEP_LETTERS;

    for (const char *at = letters; at && *at; at++) {
        const char *found = strchr(known, g_ascii_tolower(*at));
        if (!found)
            return drv_fail(error, DRV_ERROR_USAGE, "-p%s has a letter other than %s", letters, known);
        *keep |= 1U << (found - known);
    }
    *keep |= (*keep & DRV_KEEP_ACL ? DRV_KEEP_MODE : 0) | (*keep & DRV_KEEP_CHECKSUM_TYPE ? DRV_KEEP_BLOCK_SIZE : 0);
    return TRUE;
}

static gboolean parse_bandwidth(const char *text, guint64 maps, DrvCopySpec *spec, GError **error)
{
    char *end = NULL;
    double each = text ? g_ascii_strtod(text, &end) : 0;

    if (text && (*end || !(each > 0)))
        return drv_fail(error, DRV_ERROR_USAGE, "-bandwidth %s is no number of MiB a second above 0", text);
    spec->limits.bandwidth =
        drv_bandwidth_constant(text ? (guint64)CLAMP(each * (double)MAX(maps, 1) * DRV_MIB, 1, 1e18) : 0);
    spec->limits.task_bandwidth = text ? (guint64)CLAMP(each * DRV_MIB, 1, 1e18) : 0;
    return TRUE;
}

static gboolean translate(const DrvDistcp *self, DrvConf *conf, DrvCopySpec *spec, GError **error)
{
    gboolean trusts_age = drv_conf_get_boolean(conf, "distcp.update.modification.time", TRUE);
    gboolean merges = self->update || self->overwrite;

    if (drv_conf_get(conf, "distcp.copy.listing.class"))
        return drv_fail(error, DRV_ERROR_USAGE, "distcp.copy.listing.class is not supported, since it needs Java");
    spec->existing.equality = self->overwrite    ? DRV_EQUAL_NEVER
                              : !self->update    ? DRV_EQUAL_ALWAYS
                              : !self->skips_crc ? DRV_EQUAL_BY_CHECKSUM
                              : trusts_age       ? DRV_EQUAL_BY_AGE
                                                 : DRV_EQUAL_BY_SIZE;
    spec->existing.policy = self->append && !self->blocks_per_chunk ? DRV_EXISTING_APPEND : DRV_EXISTING_REPLACE;
    spec->layout = (DrvLayoutRules){DRV_FILE_ALWAYS_WRITTEN, .merges = merges};
    spec->attributes = (DrvAttributeRules){.keep = self->blocks_per_chunk ? DRV_KEEP_BLOCK_SIZE : 0,
                                           .keeps_root = !merges || self->updates_root};
    spec->deletes.keeps_clashes = TRUE;
    return drv_conf_check(conf, error) && parse_kept(self->kept, &spec->attributes.keep, error) &&
           parse_bandwidth(self->bandwidth ?: drv_conf_get(conf, "distcp.map.bandwidth.mb"), self->maps, spec, error);
}

static gboolean check_kept(const DrvCopySpec *spec, const Sources *sources, GError **error)
{
    gboolean is_acl = (spec->attributes.keep & DRV_KEEP_ACL) != 0;

    if (!(spec->attributes.keep & (DRV_KEEP_ACL | DRV_KEEP_XATTRS)) ||
        (!sources->lacks_cluster &&
         drv_storage_can(spec->destination.storage, spec->destination.path, DRV_CAP_CLUSTER)))
        return TRUE;
    sources->report->stopped_by = is_acl ? "no-acls" : "no-xattrs";
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "-p%c needs HDFS on both sides", is_acl ? 'a' : 'x');
    return drv_hint(error, "drover copy --preserve keeps them on any store");
}

static DrvVerdict judge(const char *path, const DrvEntry *entry, gboolean is_source, gpointer data, GError **error)
{
    const Hooks *self = data;
    DrvVerdict verdict = drv_distcp_filter_judge(self->filter, path, entry, is_source, error);

    if (verdict == DRV_TAKE && is_source)
        drv_distcp_log_note_source(self->log, path, entry, error);
    return verdict;
}

static void on_file(const DrvOutcome *outcome, gpointer data)
{
    drv_distcp_log_note_outcome(((const Hooks *)data)->log, outcome);
}

static gboolean run_diff(const DrvDistcp *self, DrvCopySpec *spec, DrvReport *report, GError **error)
{
    g_auto(GStrv) names = g_strsplit(self->diff ?: self->rdiff, "/", 2);

    if (spec->sources)
        return drv_fail(error, DRV_ERROR_USAGE, "-diff and -rdiff take exactly one source");
    spec->attributes.keeps_root = FALSE;
    return drv_diff_run(spec, g_str_equal(names[0], ".") ? "" : names[0], g_str_equal(names[1], ".") ? "" : names[1],
                        self->rdiff != NULL, report, error);
}

/* The name under which one source goes into the target, or "" if it becomes the target. */
static const char *name_in_target(const DrvCopySpec *spec, const DrvEntry *source, const DrvEntry *target)
{
    if (!source || !target || target->type != DRV_ENTRY_DIRECTORY)
        return "";
    return source->type == DRV_ENTRY_DIRECTORY && spec->layout.merges ? "" : source->name;
}

static gboolean run_copy(const DrvDistcp *self, DrvCopySpec *spec, DrvStores *to, const char *name, DrvReport *report,
                         GError **error)
{
    g_autofree char *root = drv_path_join(spec->destination.path, name);
    DrvCopySpec inner = *spec;

    if (self->diff || self->rdiff)
        return run_diff(self, spec, report, error);
    if (self->is_atomic)
        return drv_atomic_run(spec, to, self->temp, report, error);
    inner.destination.path = root;
    if (!drv_copy_run(&inner, report, error))
        return FALSE;
    return !spec->layout.is_recorded || spec->dry_run || report->errors > 0 ||
           drv_layout_remove(spec->destination, error);
}

/* Only a plain copy of one directory lands elsewhere once its target exists. TRUE if an earlier run made that. */
static gboolean resume_layout(const DrvDistcp *self, DrvCopySpec *spec, const DrvEntry *source, const DrvEntry *target,
                              GError **error)
{
    if (!source || source->type != DRV_ENTRY_DIRECTORY || spec->layout.merges || self->is_atomic)
        return FALSE;
    gboolean resumes = target && target->type == DRV_ENTRY_DIRECTORY &&
                       drv_layout_is_unfinished(spec->source, spec->destination, error);
    spec->layout.is_recorded = resumes || !target;
    if (resumes) {
        drv_warn("an earlier run of this copy made the target and did not finish, so this one goes on there");
        spec->existing.equality = DRV_EQUAL_BY_CHECKSUM;
    }
    return resumes;
}

static gboolean run_with(const DrvDistcp *self, DrvCopySpec *spec, const DrvEntry *source, DrvDistcpFilter *filter,
                         DrvStores *to, DrvReport *report, GError **error)
{
    g_autoptr(DrvEntry) target = drv_storage_find(spec->destination.storage, spec->destination.path, error);
    gboolean resumes = !*error && resume_layout(self, spec, source, target, error);

    if (*error)
        return drv_prefix(error, "cannot use the target %s%s: ", spec->destination.storage->url,
                          spec->destination.path);
    const char *name = resumes ? "" : name_in_target(spec, source, target);
    gboolean is_file = source && source->type != DRV_ENTRY_DIRECTORY;
    g_autoptr(DrvDistcpLog) log = drv_distcp_log_new(self, to, spec->destination, name, is_file, error);
    Hooks hooks = {filter, log};
    if (!log)
        return FALSE;
    drv_distcp_filter_aim(filter, source, self->diff || self->rdiff);
    spec->hooks = (DrvCopyHooks){drv_distcp_filter_is_empty(filter) && !self->track ? NULL : judge, NULL, on_file,
                                 .data = &hooks};
    gboolean ok = run_copy(self, spec, to, is_file ? "" : name, report, error);
    g_autoptr(GError) second = NULL;
    return (spec->dry_run || drv_distcp_log_save(log, ok && report->errors == 0, ok ? error : &second)) && ok;
}

gboolean drv_distcp_run(const DrvDistcp *self, DrvCopySpec spec, DrvStores *from, DrvStores *to, const char *target,
                        DrvReport *report, GError **error)
{
    g_autoptr(DrvSpool) entries = drv_spool_new(DRV_MIB);
    Sources sources = {.stores = from, .report = report, .entries = entries};
    g_autoptr(DrvDistcpFilter) filter = translate(self, drv_stores_conf(from), &spec, error)
                                            ? drv_distcp_filter_new(self->filters, drv_stores_conf(from), error)
                                            : NULL;
    g_autofree char *path = NULL;
    DrvEntry source;

    spec.destination.storage = filter ? drv_stores_open(to, target, DRV_BARE_IS_DEFAULT_FS, &path, error) : NULL;
    spec.destination.path = path;
    sources.other_cluster = self->has_one_conf ? spec.destination.storage : NULL;
    if (!spec.destination.storage || !find_sources(&sources, self, error) || !check_kept(&spec, &sources, error))
        return FALSE;
    if (drv_spool_count(entries) > 1) {
        spec.sources = entries;
        spec.attributes.keeps_root = FALSE;
        return run_with(self, &spec, NULL, filter, to, report, error);
    }
    g_autoptr(GBytes) only = drv_spool_pop_last(entries, error);
    if (!only)
        return FALSE;
    drv_record_unpack(drv_entry_fields, only, &source);
    spec.source = (DrvLocation){source.storage, (char *)source.path};
    return run_with(self, &spec, &source, filter, to, report, error);
}
