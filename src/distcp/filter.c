#include "distcp/filter.h"

#include "base/lines.h"
#include "base/path.h"
#include "base/regex.h"
#include "storage/location/stores.h"

#define CLASSES "org.apache.hadoop.tools."

struct DrvDistcpFilter {
    GPtrArray *regexes;
    const DrvEntry *source;
    gboolean is_diff;
};

static gboolean load(GPtrArray *regexes, const char *file, DrvConf *conf, GError **error)
{
    const char *class = drv_conf_get(conf, "distcp.filters.class") ?: CLASSES "RegexCopyFilter";
    const char *pattern = drv_conf_get(conf, "distcp.exclude-file-regex");

    if (g_str_equal(class, CLASSES "RegexpInConfigurationFilter")) {
        if (pattern && !drv_regex_add(pattern, regexes, error))
            return drv_prefix(error, "distcp.exclude-file-regex: ");
    } else if (!g_str_equal(class, CLASSES "RegexCopyFilter") && !g_str_equal(class, CLASSES "TrueCopyFilter")) {
        return drv_fail(error, DRV_ERROR_USAGE, "the distcp.filters.class %s is not supported, since it needs Java",
                        class);
    }
    file = file ?: drv_conf_get(conf, "distcp.filters.file");
    return !file ||
           drv_lines_read_file(file + (g_str_has_prefix(file, "file:///") ? strlen("file://") : 0), drv_regex_add,
                               regexes, error) ||
           drv_prefix(error, "-filters: ");
}

DrvDistcpFilter *drv_distcp_filter_new(const char *file, DrvConf *conf, GError **error)
{
    g_autoptr(DrvDistcpFilter) self = g_new0(DrvDistcpFilter, 1);

    self->regexes = g_ptr_array_new_with_free_func((GDestroyNotify)drv_regex_free);
    if (load(self->regexes, file, conf, error))
        return g_steal_pointer(&self);
    drv_error_recode(error, DRV_ERROR_USAGE);
    return NULL;
}

void drv_distcp_filter_free(DrvDistcpFilter *self)
{
    g_ptr_array_unref(self->regexes);
    g_free(self);
}

gboolean drv_distcp_filter_is_empty(const DrvDistcpFilter *self)
{
    return self->regexes->len == 0;
}

void drv_distcp_filter_aim(DrvDistcpFilter *self, const DrvEntry *source, gboolean is_diff)
{
    *self = (DrvDistcpFilter){self->regexes, source, is_diff};
}

static gboolean matches(const DrvDistcpFilter *self, const DrvStorage *storage, const char *directory, const char *path,
                        GError **error)
{
    g_autofree char *joined = drv_path_join(directory, path);
    g_autofree char *text = storage ? drv_storage_qualify(storage, joined) : g_strdup(joined);

    return *error || drv_regex_any_matches(self->regexes, text, error) || *error;
}

/* The live tree's URL stands for a snapshot's, whose name could match by chance. */
DrvVerdict drv_distcp_filter_judge(const DrvDistcpFilter *self, const char *path, const DrvEntry *entry,
                                   gboolean is_source, GError **error)
{
    const DrvEntry *root = self->source;

    if (self->is_diff)
        return matches(self, NULL, "/", path, error) || matches(self, root->storage, root->path, path, error)
                   ? DRV_LEAVE_OUT
                   : DRV_TAKE;
    if (!matches(self, entry->storage, entry->path, "", error) &&
        (is_source || !root || !matches(self, root->storage, root->path, path, error)))
        return DRV_TAKE;
    return entry->type == DRV_ENTRY_DIRECTORY ? DRV_DESCEND : DRV_LEAVE_OUT;
}
