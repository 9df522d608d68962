/* What the comparisons of both kinds of table share. */
#include "hive/migrate/verify/private.h"

#include "base/path.h"
#include "hive/model/filesystem.h"
#include "storage/whole_file.h"

gboolean drv_compare_presence(const DrvTableComparison *self, const DrvPartitionPair *pair)
{
    g_autofree char *label = drv_path_join(self->label, pair->name);

    if (pair->locations[DRV_SOURCE] && pair->locations[DRV_TARGET])
        return TRUE;
    drv_hive_differ(self->job, pair->locations[DRV_SOURCE] ? "missing" : "extra", label,
                    "only the %s has this partition", pair->locations[DRV_SOURCE] ? "source" : "target");
    return FALSE;
}

void drv_compare_definitions(DrvHiveJob *job, const char *label, json_t *source, json_t *target)
{
    g_autofree char *difference = drv_definition_difference(source, target);

    if (difference)
        drv_hive_differ(job, "definition", label, "%s", difference);
}

gboolean drv_compare_rights(const DrvTableComparison *self, const char *path, const DrvEntry *target,
                            const DrvAccessLimit *limit, GError **error)
{
    gboolean exceeds = FALSE;

    if (target && !self->job->is_metadata_only &&
        !drv_ownership_exceeds(self->dir.owner, target, limit, &exceeds, error))
        return FALSE;
    g_autofree char *label = exceeds ? drv_path_join(self->label, path) : NULL;
    if (exceeds)
        drv_hive_differ(self->job, "permissions", label, "more users may use it on the target, where its mode is %03o",
                        target->mode & 0777);
    return TRUE;
}

gboolean drv_compare_points_at_source(const DrvTableComparison *self, const char *path, const char *source,
                                      const char *target)
{
    g_autofree char *theirs = drv_url_normalize(source), *ours = drv_url_normalize(target);
    g_autofree char *source_path = NULL, *target_path = NULL, *label = drv_path_join(self->label, path);

    if (!drv_url_below(theirs, ours))
        return FALSE;
    /* Two clusters may have one name. If either cannot be opened, the comparison of the files says so. */
    DrvStorage *first = drv_hive_side_locate(&self->job->source, source, &source_path, NULL);
    DrvStorage *second = drv_hive_side_locate(&self->job->target, target, &target_path, NULL);
    g_autofree char *nesting = first && second ? drv_storage_nesting(first, source_path, second, target_path) : NULL;
    if (nesting)
        drv_hive_differ(self->job, "location", label, "the target reads the source's own files, at %s", ours);
    return nesting != NULL;
}

static gboolean compare_dates(DrvTableComparison *self, const char *path, const DrvEntry *target, GError **error)
{
    g_autoptr(GError) finding = NULL;

    if (!self->has_reported_dates && !drv_date_check_examine(&self->dates, target, path, &finding, error))
        return FALSE;
    if (finding && !atomic_exchange(&self->has_reported_dates, TRUE))
        drv_hive_differ(self->job, "dates", self->label, "%s; %s", finding->message, drv_error_hint(finding));
    return TRUE;
}

gboolean drv_compare_file(DrvTableComparison *self, const char *path, const DrvEntry *source, const DrvEntry *target,
                          GError **error)
{
    g_autofree char *label = drv_path_join(self->label, path);
    g_autoptr(DrvAccessLimit) limit = NULL;
    guint32 crcs[2] = {0};

    /* A compaction changes the files and not the rows, so where the rows are compared, they decide. */
    if (!source || !target) {
        if (!drv_compares_rows(self->job) || !drv_kind_is_transactional(self->kind))
            drv_hive_differ(self->job, source ? "missing" : "extra", label, "only the %s reads this file",
                            source ? "source" : "target");
        return TRUE;
    }
    if (source->size == target->size && (!drv_storage_crc(source->storage, source, &crcs[0], error) ||
                                         !drv_storage_crc(target->storage, target, &crcs[1], error)))
        return drv_prefix(error, "cannot get the checksum of %s: ", label);
    DrvReportRow row = {DRV_ROW_EQUAL, DRV_ROW_FILE, label, .source = DRV_ROW_CHECKED(source->size, crcs[0]),
                        .destination = DRV_ROW_CHECKED(target->size, crcs[1])};
    row.source.has_crc = row.destination.has_crc = source->size == target->size;
    drv_report_row(self->job->report, &row);
    if (source->size != target->size || crcs[0] != crcs[1]) {
        drv_hive_differ(self->job, "contents", label, "the %s differ", crcs[0] != crcs[1] ? "checksums" : "sizes");
        return TRUE;
    }
    self->job->report->files_equal++;
    self->job->report->bytes_equal += source->size;
    return drv_limit_read(source, &limit, error) && drv_compare_rights(self, path, target, limit, error) &&
           compare_dates(self, path, target, error);
}
