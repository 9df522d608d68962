#include "hive/migrate/files/marker.h"

#include "hive/job.h"

static const DrvFormat format = {"hive-migration", 3};

static const gsize fingerprints_in_version[] = {0, 5, 9, 11};

static const struct {
    const char *name;
    gsize offset;
} fingerprints[] = {{"id", offsetof(DrvMigrationMarker, id)},
                    {"source", offsetof(DrvMigrationMarker, source)},
                    {"shape", offsetof(DrvMigrationMarker, shape)},
                    {"files", offsetof(DrvMigrationMarker, files)},
                    {"next_files", offsetof(DrvMigrationMarker, next_files)},
                    {"definition", offsetof(DrvMigrationMarker, definition)},
                    {"next_definition", offsetof(DrvMigrationMarker, next_definition)},
                    {"partitions", offsetof(DrvMigrationMarker, partitions)},
                    {"partition_files", offsetof(DrvMigrationMarker, partition_files)},
                    {"directory", offsetof(DrvMigrationMarker, directory)},
                    {"statistics", offsetof(DrvMigrationMarker, statistics)}};

static gboolean parse(DrvMigrationMarker *self, const json_t *document, GError **error)
{
    json_int_t cut = 0;
    gboolean is_whole = json_unpack((json_t *)document, "{s:I, s:b, s:b}", "cut", &cut, "has_gaps", &self->has_gaps,
                                    "is_settled", &self->is_settled) == 0;

    self->cut = cut;
    gint64 version = CLAMP(drv_json_get_number(document, "version"), 1, format.version);
    self->is_version_1 = version == 1;
    self->source_cut = version < 3 ? cut : drv_json_get_number(document, "source_cut");
    g_strlcpy(self->table, drv_json_get_text(document, "table") ?: "", sizeof self->table);
    for (gsize i = 0; is_whole && i < fingerprints_in_version[version]; i++)
        is_whole = g_ascii_string_to_unsigned(drv_json_get_text(document, fingerprints[i].name) ?: "", 16, 0,
                                              G_MAXUINT64, G_STRUCT_MEMBER_P(self, fingerprints[i].offset), NULL);
    gboolean is_in_range = cut >= 0 && cut < G_MAXINT64 && self->source_cut >= 0 && self->id != 0;
    return (is_whole && is_in_range) || drv_fail(error, DRV_ERROR_MALFORMED, "the %s marker is damaged", format.name);
}

gboolean drv_migration_load(DrvMigrationMarker *self, DrvStateFolder *folder, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(json_t) document = drv_marker_load(folder, &format, &local);

    *self = (DrvMigrationMarker){0};
    if (!document)
        return drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
    return parse(self, document, error);
}

gboolean drv_migration_save(const DrvMigrationMarker *self, DrvWriterLock *lock, GError **error)
{
    g_autoptr(json_t) body = json_pack("{s:o, s:I, s:I, s:b, s:b}", "table", drv_json_text(self->table), "source_cut",
                                       (json_int_t)self->source_cut, "cut", (json_int_t)self->cut, "has_gaps",
                                       self->has_gaps, "is_settled", self->is_settled);

    for (gsize i = 0; i < G_N_ELEMENTS(fingerprints); i++) {
        g_autofree char *text = drv_hive_hex(G_STRUCT_MEMBER(guint64, self, fingerprints[i].offset));
        json_object_set_new(body, fingerprints[i].name, json_string(text));
    }
    return drv_marker_save(lock, &format, body, error);
}

gboolean drv_migration_remove(DrvWriterLock *lock, GError **error)
{
    g_autofree char *name = g_strconcat(format.name, ".json", NULL);

    return drv_writer_lock_remove(lock, name, error);
}
