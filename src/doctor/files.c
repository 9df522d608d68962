#include "doctor/files.h"

#include "base/context.h"
#include "base/path.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "state/names.h"
#include "storage/cluster.h"
#include "storage/diagnostics.h"
#include "storage/whole_file.h"

#define MAX_LISTINGS 16
#define MAX_ENTRIES 500
#define SAMPLE_BYTES (64 * DRV_KIB)
#define WRITE_AND_ENTER 3
#define WRITE_CURE "grant write access there, or give --read-only if this place is only a source"

static const char content[] = "drover doctor wrote this file, and should have removed it.\n";

typedef struct {
    GPtrArray *directories; /* paths yet to be listed; the last is next */
    DrvEntry *sample;
    guint seen;
} Search;

static gboolean on_entry(const DrvEntry *entry, gpointer data, GError **error)
{
    Search *self = data;

    if (entry->type == DRV_ENTRY_FILE && entry->size > 0 && !drv_is_reserved(entry))
        self->sample = drv_entry_copy(entry);
    else if (entry->type == DRV_ENTRY_DIRECTORY && !drv_is_reserved(entry))
        g_ptr_array_add(self->directories, g_strdup(entry->path));
    return (!self->sample && ++self->seen < MAX_ENTRIES) || drv_fail(error, DRV_ERROR_CANCELLED, "that is enough");
}

gboolean drv_doctor_find_sample(const DrvEntry *entry, DrvEntry **sample, GError **error)
{
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    Search self = {.directories = directories};

    if (entry->type == DRV_ENTRY_DIRECTORY)
        g_ptr_array_add(directories, g_strdup(entry->path));
    else if (entry->type == DRV_ENTRY_FILE && entry->size > 0)
        self.sample = drv_entry_copy(entry);
    for (guint i = 0; i < MAX_LISTINGS && !self.sample && directories->len > 0; i++) {
        g_autofree char *path = g_ptr_array_steal_index(directories, directories->len - 1);
        g_autoptr(GError) local = NULL;
        self.seen = 0;
        if (!drv_storage_list(entry->storage, path, DRV_LIST_LINKS, on_entry, &self, &local) &&
            !drv_error_is(local, DRV_ERROR_CANCELLED))
            return drv_propagate(error, &local) || drv_prefix(error, "cannot list %s: ", path);
    }
    *sample = self.sample;
    return drv_proceed(error);
}

gboolean drv_doctor_read(DrvDoctor *self, const DrvEntry *sample)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvReader) reader = drv_storage_open(sample->storage, sample, &error);
    guint32 crc = 0;

    if (reader && drv_reader_stream(reader, 0, MIN(reader->entry->size, SAMPLE_BYTES), NULL, NULL, &crc, &error))
        return drv_doctor_pass(self, "read", "the start of %s", sample->path);
    g_prefix_error(&error, "cannot read %s: ", sample->path);
    return drv_doctor_fail(self, "read", error, "check the access to that file, and to the servers that hold it");
}

/* Even a file that is gone again shows in the next diff, and sync and distcp -diff then refuse the target. */
static gboolean is_under_snapshots(DrvStorage *storage, const char *directory)
{
    g_autofree char *snapshots = drv_path_join(directory, ".snapshot"), *parent = drv_path_parent(directory);
    g_autoptr(GPtrArray) entries = drv_storage_list_all(storage, snapshots, NULL);

    return (entries && entries->len > 0) || (!g_str_equal(directory, "/") && is_under_snapshots(storage, parent));
}

static DrvEntry *write_probe(DrvStorage *storage, const DrvWriteSpec *spec, GError **error)
{
    g_autoptr(DrvEntry) entry =
        drv_storage_save(storage, spec, content, error) ? drv_storage_stat(storage, spec->path, error) : NULL;
    g_autoptr(GBytes) back = entry ? drv_storage_load(storage, entry, DRV_KIB, error) : NULL;

    if (back && g_bytes_get_size(back) == spec->size && !memcmp(g_bytes_get_data(back, NULL), content, spec->size))
        return g_steal_pointer(&entry);
    if (back)
        drv_error_set(error, DRV_ERROR_CHECKSUM, "it came back with other bytes");
    return NULL;
}

static gboolean remove_probe(DrvStorage *storage, const char *path, GError **error)
{
    DRV_GRACE_SCOPE();
    return drv_storage_remove(storage, path, DRV_ENTRY_FILE, error) || drv_prefix(error, "cannot remove %s: ", path);
}

/* The names are those of a run that is dead, so that the next copy sweeps up what a killed doctor leaves. */
static gboolean probe(DrvDoctor *self, DrvStorage *storage, const char *directory, DrvProbeVisit visit, gpointer data)
{
    g_autofree char *id = g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
    g_autofree char *temp_name = drv_temp_name(DRV_TEMP_PLAIN, id, 1), *name = drv_temp_name(DRV_TEMP_PLAIN, id, 2);
    g_autofree char *path = drv_path_join(directory, name);
    const DrvWriteSpec spec = {.path = path, .temp_name = temp_name, .size = strlen(content)};
    gint64 made = g_get_real_time();
    g_autoptr(GError) error = NULL;
    g_autoptr(DrvEntry) entry = write_probe(storage, &spec, &error);

    if (entry)
        visit(entry, made, data);
    else
        g_prefix_error(&error, "cannot write a file in %s: ", directory);
    if (remove_probe(storage, path, entry ? &error : NULL) && entry)
        return drv_doctor_pass(self, "write", "wrote, read back and removed a file in %s", directory);
    if (drv_error_is(error, DRV_ERROR_DENIED))
        drv_error_set_hint(&error, entry ? "allow deleting too, which locks and journals need" : WRITE_CURE);
    drv_doctor_fail(self, "write", error, WRITE_CURE);
    return entry != NULL;
}

gboolean drv_doctor_write(DrvDoctor *self, DrvStorage *storage, const char *path, DrvProbeVisit visit, gpointer data)
{
    g_autoptr(GError) error = NULL;

    if (self->is_read_only)
        return !drv_doctor_skip(self, "write", "--read-only");
    g_autofree char *directory = drv_storage_nearest_directory(storage, path, &error);
    if (directory && !(drv_storage_can(storage, path, DRV_CAP_SNAPSHOTS) && is_under_snapshots(storage, directory)))
        return probe(self, storage, directory, visit, data);
    if (directory && drv_cluster_check_access(storage, directory, WRITE_AND_ENTER, &error))
        return !drv_doctor_pass(self, "write", "permitted in %s; not tried, since that would show in a snapshot diff",
                                directory);
    return drv_doctor_fail(self, "write", error, WRITE_CURE);
}

/* The start of a file tells as much as all of it. */
static gboolean ask_checksum(const DrvEntry *file, guint32 *crc, GError **error)
{
    const DrvDiagnostics *store = file->storage->ops->diagnostics;

    if (store && store->start_checksum)
        return store->start_checksum(file->storage, file, MIN(file->size, SAMPLE_BYTES), crc, error);
    return drv_storage_checksum(file->storage, file, crc, error);
}

void drv_doctor_checksums(DrvDoctor *self, const DrvEntry *file, gboolean is_probe)
{
    g_autoptr(GError) error = NULL;
    guint32 crc = 0;

    if (!*file->storage->url) {
        drv_doctor_pass(self, "checksums", "none are stored on local disk, so comparisons read the files");
    } else if (ask_checksum(file, &crc, &error) &&
               (!is_probe || crc == drv_crc32c(0, content, strlen(content)) ||
                drv_fail(&error, DRV_ERROR_CHECKSUM, "the store's CRC32C is not that of the bytes written"))) {
        drv_doctor_pass(self, "checksums", "the store gives the CRC32C of a whole file");
    } else if (drv_error_is(error, DRV_ERROR_UNSUPPORTED)) {
        drv_doctor_warn(self, "checksums",
                        "copies are still checked, but a comparison by checksum has to read the files",
                        "the store gives no CRC32C of %s", is_probe ? "a new file" : file->path);
    } else {
        drv_doctor_fail(self, "checksums", error, "check the store, and any proxy on the way, before trusting it");
    }
}
