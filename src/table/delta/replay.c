#include "table/delta/replay.h"

#include "base/bytes.h"
#include "table/files.h"

#define Z85 "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
#define UUID_IN_Z85 20

struct DrvDeltaReplay {
    DrvTableState *state;
    DrvMutex mutex; /* for changes to `files` */
    DrvSpool *files;
};

/* A commit that gives a file a new deletion vector both removes and adds it. */
typedef struct {
    const char *path, *vector;
    gint64 size;           /* -1 if it is not known */
    gint64 added, removed; /* the last version of each, or -1 */
} File;

static const DrvField file_fields[] = {DRV_FIELD(File, path),  DRV_FIELD(File, vector),  DRV_FIELD(File, size),
                                       DRV_FIELD(File, added), DRV_FIELD(File, removed), {0}};

DrvDeltaReplay *drv_delta_replay_new(DrvTableState *state)
{
    return DRV_NEW(DrvDeltaReplay, .state = state, .files = drv_spool_new(DRV_TABLE_SPOOL_MEMORY));
}

void drv_delta_replay_free(DrvDeltaReplay *self)
{
    drv_spool_free(self->files);
    g_free(self);
}

static gboolean refuse_absolute(const char *path, GError **error)
{
    return drv_table_refuse(error, "write its rows into a new table with Spark, and copy that",
                            "its log has absolute paths, as a shallow clone's does: %s", path);
}

static char *get_path(const json_t *action, GError **error)
{
    const char *text = drv_json_get_text(action, "path");
    char *path = text ? g_uri_unescape_string(text, NULL) : NULL;

    if (!path)
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "an action's path is missing, or is no URI");
    if (!drv_table_is_absolute(text) && *path != '/')
        return path;
    g_free(path);
    refuse_absolute(text, error);
    return NULL;
}

/* From a directory's name, and then a UUID in Z85. */
static char *decode_vector(const char *text, GError **error)
{
    gsize length = strlen(text), prefix = length - UUID_IN_Z85;
    guint8 uuid[16];

    if (length < UUID_IN_Z85 || strspn(text + prefix, Z85) != UUID_IN_Z85)
        return drv_fail_null(error, DRV_ERROR_MALFORMED, "\"%s\" is not the name of a deletion vector", text);
    for (gsize word = 0; word < 4; word++) {
        guint32 value = 0;
        for (gsize digit = 0; digit < 5; digit++)
            value = value * 85 + (guint32)strcspn(Z85, (char[]){text[prefix + word * 5 + digit], 0});
        drv_store_be32(uuid + word * 4, value);
    }
    g_autofree char *hex = drv_text_hex(uuid, sizeof uuid);
    return g_strdup_printf("%.*s%sdeletion_vector_%.8s-%.4s-%.4s-%.4s-%s.bin", (int)prefix, text, prefix ? "/" : "",
                           hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

/* `*path` stays NULL if there is no vector, or if it is inline. */
static gboolean get_vector(const json_t *action, char **path, GError **error)
{
    const json_t *vector = json_object_get(action, "deletionVector");
    const char *type = drv_json_get_text(vector, "storageType"), *text = drv_json_get_text(vector, "pathOrInlineDv");

    if (!type || g_str_equal(type, "i"))
        return TRUE;
    if (g_str_equal(type, "p"))
        return refuse_absolute(text ?: "", error);
    if (!g_str_equal(type, "u"))
        return drv_table_refuse(error, "use a later release of drover", "it has deletion vectors of the type %s", type);
    *path = decode_vector(text ?: "", error);
    return *path != NULL;
}

static gboolean merge(DrvDeltaReplay *self, File file, GError **error)
{
    g_autoptr(GBytes) record = NULL;
    File known = {.added = -1, .removed = -1};

    DRV_GUARD(&self->mutex);
    if (!drv_spool_get(self->files, file.path, strlen(file.path), &record, error))
        return FALSE;
    if (record)
        drv_record_unpack(file_fields, record, &known);
    gint64 removed = MAX(file.removed, known.removed);
    if (known.added > file.added)
        file = (File){file.path, known.vector, known.size, known.added, removed};
    file.removed = removed;
    return drv_spool_put_record(self->files, file.path, strlen(file.path), file_fields, &file, error);
}

static gboolean take_file(DrvDeltaReplay *self, const json_t *action, gint64 added, gint64 removed, GError **error)
{
    g_autofree char *path = get_path(action, error), *vector = NULL;
    const json_t *size = json_object_get(action, "size");

    if (!path || !get_vector(action, &vector, error))
        return FALSE;
    if (vector && !drv_table_state_add(self->state, (DrvTableItem){vector, .is_optional = TRUE}, error))
        return FALSE;
    return merge(self, (File){path, vector, json_is_integer(size) ? json_integer_value(size) : -1, added, removed},
                 error);
}

static gboolean check_protocol(const json_t *protocol, GError **error)
{
    static const char *const known[] = {"columnMapping",    "deletionVectors",          "timestampNtz",
                                        "v2Checkpoint",     "vacuumProtocolCheck",      "typeWidening",
                                        "variantType",      "typeWidening-preview",     "variantType-preview",
                                        "variantShredding", "variantShredding-preview", NULL};
    static const char *const of_catalogs[] = {"catalogManaged", "catalogOwned-preview",  "coordinatedCommits-preview",
                                              "managedCommit",  "managedCommit-preview", NULL};
    static const char *const lists[] = {"writerFeatures", "readerFeatures"};
    gint64 version = drv_json_get_number(protocol, "minReaderVersion");

    if (version > 3)
        return drv_table_refuse(error, "use a later release of drover",
                                "it needs Delta's reader version %" G_GINT64_FORMAT, version);
    for (gsize list = 0; list < G_N_ELEMENTS(lists); list++) {
        const json_t *features = json_object_get(protocol, lists[list]);
        for (gsize i = 0; i < json_array_size(features); i++) {
            const char *feature = json_string_value(json_array_get(features, i)) ?: "";
            if (g_strv_contains(of_catalogs, feature))
                return drv_table_refuse(error, "write its rows into a new table with Spark, and copy that",
                                        "it has the feature %s, so only its catalog knows its last commits", feature);
            if (list == 1 && !g_strv_contains(known, feature))
                return drv_table_refuse(error, "drop that feature, or use a later release of drover",
                                        "it has the unknown reader feature %s", feature);
        }
    }
    return TRUE;
}

gboolean drv_delta_replay_take(DrvDeltaReplay *self, const json_t *action, gint64 version, GError **error)
{
    const json_t *add = json_object_get(action, "add"), *remove = json_object_get(action, "remove");
    const json_t *changes = json_object_get(action, "cdc");

    if (json_is_object(add) && !take_file(self, add, version, -1, error))
        return FALSE;
    if (json_is_object(remove) && !take_file(self, remove, -1, version, error))
        return FALSE;
    if (json_is_object(changes) && !take_file(self, changes, -1, version, error))
        return FALSE;
    return check_protocol(json_object_get(action, "protocol"), error);
}

static gboolean add_file(GBytes *record, gpointer state, GError **error)
{
    File file;

    drv_record_unpack(file_fields, record, &file);
    gboolean is_live = file.added >= file.removed;
    const DrvTableItem item = {file.path, .size = file.size, .has_size = is_live && file.size >= 0,
                               .is_optional = !is_live};
    if (is_live && file.vector && !drv_table_state_add(state, (DrvTableItem){.path = file.vector}, error))
        return FALSE;
    return drv_table_state_add(state, item, error);
}

gboolean drv_delta_replay_finish(DrvDeltaReplay *self, GError **error)
{
    return drv_spool_each(self->files, add_file, self->state, error);
}
