#include "backup/files/point.h"

#include "backup/calendar.h"
#include "base/units.h"

static const DrvFormat format = {"drover-restore-point", 1};

/* clang-format off */
#define COUNT(name) {#name, offsetof(DrvPointCounts, name)}
/* clang-format on */
static const struct {
    const char *name;
    gsize offset;
} counts[] = {COUNT(files),        COUNT(directories), COUNT(bytes),      COUNT(files_stored),
              COUNT(bytes_stored), COUNT(files_lost),  COUNT(files_open), COUNT(changed_rows)};

void drv_file_point_free(DrvFilePoint *self)
{
    g_free(self->id);
    g_free(self->source);
    g_free(self->identity);
    g_free(self->snapshot);
    json_decref(self->manifests);
    g_free(self);
}

static void add_counts(json_t *json, const DrvFilePoint *self)
{
    for (gsize i = 0; i < G_N_ELEMENTS(counts); i++)
        json_object_set_new(json, counts[i].name,
                            json_integer(G_STRUCT_MEMBER(json_int_t, &self->counts, counts[i].offset)));
}

char *drv_file_point_print(const DrvFilePoint *self)
{
    g_autoptr(json_t) json = json_pack("{s:s, s:o, s:o, s:s?, s:I, s:I, s:I}", "id", self->id, "source",
                                       drv_json_name(self->source), "identity", drv_json_name(self->identity),
                                       "snapshot", self->snapshot, "snapshot_stamp", (json_int_t)self->snapshot_stamp,
                                       "started", (json_int_t)self->started, "finished", (json_int_t)self->finished);

    add_counts(json, self);
    json_object_set(json, "manifests", self->manifests);
    return drv_document_print_checked(&format, json);
}

static gboolean is_sound(const DrvFilePoint *self, const char *id)
{
    for (gsize i = 0; i < json_array_size(self->manifests); i++) {
        const json_t *manifest = json_array_get(self->manifests, i);
        if (drv_backup_id_time(drv_json_get_text(manifest, "id") ?: "") < 0 || !drv_json_get_text(manifest, "sha256"))
            return FALSE;
    }
    if (self->started < 0 || self->finished < 0 || self->finished > DRV_LAST_TIME)
        return FALSE;
    return g_strcmp0(self->id, id) == 0 && self->source && self->identity && json_array_size(self->manifests) > 0;
}

DrvFilePoint *drv_file_point_parse(const char *id, GBytes *text, GError **error)
{
    g_autoptr(json_t) json =
        drv_document_parse_checked(&format, g_bytes_get_data(text, NULL) ?: "", g_bytes_get_size(text), error);

    if (!json)
        return NULL;
    g_autoptr(DrvFilePoint) self = DRV_NEW(
        DrvFilePoint, .id = g_strdup(drv_json_get_text(json, "id")), .source = drv_json_get_name(json, "source"),
        .identity = drv_json_get_name(json, "identity"), .snapshot = g_strdup(drv_json_get_text(json, "snapshot")),
        .snapshot_stamp = drv_json_get_number(json, "snapshot_stamp"), .started = drv_json_get_number(json, "started"),
        .finished = drv_json_get_number(json, "finished"),
        .manifests = json_incref(json_object_get(json, "manifests")));
    for (gsize i = 0; i < G_N_ELEMENTS(counts); i++)
        G_STRUCT_MEMBER(guint64, &self->counts, counts[i].offset) = MAX(drv_json_get_number(json, counts[i].name), 0);
    if (is_sound(self, id))
        return g_steal_pointer(&self);
    return drv_fail_null(error, DRV_ERROR_MALFORMED, "it is not the record of that backup");
}

void drv_file_point_report(const DrvFilePoint *self, const char *name, gboolean is_held, DrvReport *report)
{
    const DrvPointCounts *own = &self->counts;
    g_autofree char *started = drv_time_format(self->started), *finished = drv_time_format(self->finished);
    g_autofree char *size = drv_format_size(own->bytes), *stored = drv_format_size(own->bytes_stored);
    json_t *fields =
        json_pack("{s:s, s:o, s:s, s:s, s:b, s:b}", "id", self->id, "source", drv_json_text(self->source), "started",
                  started, "finished", finished, "from_snapshot", self->snapshot != NULL, "held", is_held);

    add_counts(fields, self);
    json_object_del(fields, "changed_rows");
    drv_report_result(report, name, fields,
                      "%s  %" G_GUINT64_FORMAT " files, %s  (%" G_GUINT64_FORMAT " stored, %s; %" G_GUINT64_FORMAT
                      " gone)%s",
                      self->id, own->files, size, own->files_stored, stored, own->files_lost, is_held ? "  held" : "");
}
