/* -put, -get, -cp, -mv and their kin. */
#include "base/context.h"
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "copy/commit/layout.h"
#include "copy/engine.h"
#include "shell/copy_move.h"
#include "storage/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define CHUNK (32 * DRV_MIB) /* of a stream: what one append takes */
#define MANY 8               /* this many sources go through the engine together */

typedef struct {
    DrvCopySpec spec;
    const DrvPathData *destination;
    gboolean moves;
    DrvSpool *batch; /* or NULL */
} Transfer;

static gboolean is_verb(const DrvShell *shell, const char *name)
{
    return g_str_equal(shell->verb->name, name);
}

/* Hadoop tells two stores apart by their hosts. Two ports of one host get past that, to a harsher exit code. */
static gboolean refuse_other_store(const DrvStorage *from, const DrvStorage *to, GError **error)
{
    const char *port = strrchr(from->url, ':');
    gboolean is_one_host = port && port[1] != '/' && strncmp(from->url, to->url, port - from->url + 1) == 0;

    return drv_fail(error, is_one_host ? DRV_ERROR_USAGE : DRV_ERROR_FAILED, "Does not match target filesystem");
}

static gboolean refuse_itself(const DrvPathData *source, const DrvPathData *target, GError **error)
{
    gboolean is_same = g_str_equal(source->entry.path, target->entry.path);
    g_autofree char *url = drv_storage_qualify(target->entry.storage, target->entry.path);

    drv_error_set(error, DRV_ERROR_FAILED, "%s", is_same ? "are identical" : "is a subdirectory of itself");
    return drv_stock_text(error, "`%s' to `%s': %s", source->shown, is_same ? url : target->shown, (*error)->message);
}

static gboolean blame_target(const DrvPathData *target, GError **error)
{
    return drv_stock_text(error, "`%s': %s", target->shown, (*error)->message);
}

static gboolean check_target(const DrvShell *shell, const Transfer *self, const DrvPathData *source,
                             const DrvPathData *target, GError **error)
{
    gboolean is_one_store = source->entry.storage == target->entry.storage;

    if (is_one_store && drv_path_data_is_directory(source) && drv_path_below(source->entry.path, target->entry.path))
        return refuse_itself(source, target, error);
    if (!is_one_store && is_verb(shell, "mv"))
        return refuse_other_store(source->entry.storage, target->entry.storage, error);
    if (!target->exists)
        return TRUE;
    if (drv_path_data_is_directory(source) && !self->moves)
        return drv_path_data_expect_directory(target, error) || blame_target(target, error);
    gboolean are_files = target->entry.type == DRV_ENTRY_FILE && !drv_path_data_is_directory(source);
    if (are_files && self->spec.existing.policy != DRV_EXISTING_REFUSE)
        return TRUE;
    return drv_path_data_fail_existing(error) || blame_target(target, error);
}

static gboolean run_batch(const DrvShell *shell, const Transfer *self, GError **error)
{
    DrvCopySpec spec = self->spec;

    spec.sources = self->batch;
    spec.destination = drv_path_data_location(self->destination);
    spec.attributes.keeps_root = FALSE;
    return drv_spool_count(self->batch) == 0 ||
           (drv_copy_run(&spec, shell->report, error) && drv_spool_clear(self->batch, error));
}

/* A name that the batch has already must wait for it, and then finds its place taken. */
static gboolean add_to_batch(const DrvShell *shell, const Transfer *self, const DrvEntry *source, GError **error)
{

    g_autoptr(GBytes) same_name = NULL;

    return drv_spool_get(self->batch, source->name, strlen(source->name) + 1, &same_name, error) &&
           (!same_name || run_batch(shell, self, error)) &&
           drv_spool_put_record(self->batch, source->name, strlen(source->name) + 1, drv_entry_fields, source, error);
}

/* `*resumes` says that an earlier run has begun it. */
static DrvPathData *find_target(const Transfer *self, const DrvPathData *source, gboolean *resumes, GError **error)
{
    *resumes = drv_shell_move_is_unfinished(source, self->destination, error);
    if (*error)
        return NULL;
    if (*resumes || !drv_path_data_is_directory(self->destination))
        return drv_path_data_copy(self->destination);
    g_autoptr(DrvPathData) child = drv_path_data_find_child(self->destination, source->entry.name, error);
    *resumes = child && drv_shell_move_is_unfinished(source, child, error);
    return *error ? NULL : g_steal_pointer(&child);
}

static gboolean transfer_item(const DrvShell *shell, const DrvPathData *source, gpointer data, GError **error)
{
    const Transfer *self = data;
    DrvCopySpec spec = self->spec;
    gboolean resumes = FALSE;

    if (self->batch && source->entry.type == DRV_ENTRY_FILE)
        return add_to_batch(shell, self, &source->entry, error);
    g_autoptr(DrvPathData) target = find_target(self, source, &resumes, error);
    if (!target)
        return FALSE;
    const DrvLocation place = drv_path_data_location(target);
    if (!source->exists) /* a move may have been killed after its last delete */
        return resumes ? drv_layout_remove(place, error) : drv_path_data_fail_missing(error);
    if (!resumes && !check_target(shell, self, source, target, error))
        return FALSE;
    if (resumes) {
        drv_warn("an earlier run made `%s' and did not finish, so this one goes on there", target->shown);
        spec.existing.equality = DRV_EQUAL_BY_CHECKSUM;
    }
    spec.layout.is_recorded = drv_path_data_is_directory(source) && (resumes || !target->exists);
    return (self->moves ? drv_shell_move : drv_shell_copy)(shell, spec, source, place, error);
}

static gboolean check_destination(const Transfer *self, guint64 sources, GError **error)
{
    const DrvPathData *destination = self->destination;

    if (sources > 1)
        drv_path_data_expect_directory(destination, error);
    else if (!destination->exists)
        drv_path_data_expect_parent(destination, error);
    else if (!drv_path_data_is_directory(destination) && self->spec.existing.policy == DRV_EXISTING_REFUSE)
        drv_path_data_fail_existing(error);
    return !*error || drv_prefix(error, "`%s': ", destination->shown);
}

/* Fills `chunk` with the next bytes of a stream. It is short only at the end. */
static gboolean read_chunk(int fd, GByteArray *chunk, GError **error)
{
    gsize length = 0;

    g_byte_array_set_size(chunk, CHUNK);
    for (gssize count = 1; count != 0 && length < CHUNK; length += MAX(count, 0)) {
        count = read(fd, chunk->data + length, CHUNK - length);
        if (count < 0 && errno != EINTR)
            return drv_fail_errno(error, errno, "cannot read");
    }
    g_byte_array_set_size(chunk, length);
    return drv_proceed(error);
}

static gboolean put_input(const Transfer *self, GError **error)
{
    g_autoptr(DrvPathData) target = drv_path_data_is_directory(self->destination)
                                        ? drv_path_data_find_child(self->destination, "-", error)
                                        : drv_path_data_copy(self->destination);
    g_autoptr(DrvScratch) scratch = target ? drv_scratch_new(error) : NULL;
    g_autoptr(GByteArray) chunk = g_byte_array_new();

    if (!scratch)
        return FALSE;
    if (target->exists && (self->spec.existing.policy == DRV_EXISTING_REFUSE || drv_path_data_is_directory(target)))
        return drv_path_data_fail_existing(error) || drv_prefix(error, "`%s': ", target->shown);
    do {
        if (!read_chunk(STDIN_FILENO, chunk, error) || !drv_scratch_write(chunk->data, chunk->len, scratch, error))
            return FALSE;
    } while (chunk->len == CHUNK);
    g_autofree char *parent = drv_path_parent(target->entry.path);
    return (!drv_path_data_can(target, DRV_CAP_DIRECTORIES) ||
            drv_storage_mkdir(target->entry.storage, parent, error)) &&
           drv_storage_save_scratch(target->entry.storage, &(DrvWriteSpec){.path = target->entry.path}, scratch, error);
}

static gboolean run_transfer(DrvShell *shell, GError **error)
{
    gboolean gets = is_verb(shell, "get") || is_verb(shell, "copyToLocal");
    gboolean puts = !gets && !is_verb(shell, "cp") && !is_verb(shell, "mv");
    const char *last = shell->operands[1] ? drv_shell_pop(shell) : ".";
    Transfer self = {.moves = is_verb(shell, "mv") || is_verb(shell, "moveFromLocal")};

    if (!drv_shell_copy_spec(shell, &self.spec, error))
        return FALSE;
    if (drv_shell_has(shell, "l")) /* a lazy file has one replica; ours is on disk from the start */
        drv_conf_set(drv_stores_conf(shell->stores), "dfs.replication", "1", DRV_CONF_DEFINED);
    if (gets) /* to read a file of an encryption zone is what these verbs are for */
        drv_conf_set(drv_stores_conf(shell->stores), DRV_ALLOW_PLAINTEXT_KEY, "true", DRV_CONF_FILE);
    g_autoptr(DrvPathData) destination =
        gets ? drv_path_data_find(shell, last, DRV_BARE_IS_LOCAL, error) : drv_path_data_match(shell, last, error);
    self.destination = destination;
    gboolean reads_input = puts && !shell->operands[1] && g_str_equal(*shell->operands, "-");
    if (!destination || reads_input)
        return destination && put_input(&self, error);
    g_autoptr(DrvSpool) sources = drv_path_data_expand(shell, puts ? DRV_OPERANDS_LOCAL : DRV_OPERANDS_GLOB, error);
    if (!sources || !check_destination(&self, drv_spool_count(sources), error))
        return FALSE;
    g_autoptr(DrvSpool) batch = !self.moves && drv_spool_count(sources) >= MANY ? drv_spool_new(DRV_MIB) : NULL;
    self.batch = batch;
    return drv_visit_paths(&(DrvVisitor){shell, transfer_item, .data = &self, .takes_missing = self.moves}, sources,
                           error) &&
           (!batch || run_batch(shell, &self, error));
}

static gboolean append_stream(const DrvShell *shell, const DrvEntry *target, int fd, GError **error)
{
    g_autoptr(GByteArray) chunk = g_byte_array_new();

    for (gboolean is_first = TRUE; read_chunk(fd, chunk, error) && chunk->len > 0; is_first = FALSE) {
        const DrvWriteSpec spec = {
            .path = target->path, .size = chunk->len, .new_block = is_first && drv_shell_has(shell, "n")};
        g_autoptr(DrvWriter) writer = drv_storage_append(target->storage, &spec, error);
        if (writer && !(drv_writer_put_part(writer, 0, chunk->data, error) &&
                        drv_writer_prepare(writer, writer->parts[0].crc, error) && drv_writer_publish(writer, error)))
            drv_writer_abort(writer, NULL);
        if (*error)
            return FALSE;
    }
    return !*error;
}

static gboolean append_file(const DrvShell *shell, const DrvEntry *target, const char *name, GError **error)
{
    if (g_str_equal(name, "-"))
        return append_stream(shell, target, STDIN_FILENO, error);
    g_autoptr(DrvPathData) source = drv_path_data_find(shell, name, DRV_BARE_IS_LOCAL, error);
    if (source && *source->entry.storage->url)
        return drv_fail(error, DRV_ERROR_FAILED, "it is not on local disk");
    if (source && source->entry.storage == target->storage && g_str_equal(source->entry.path, target->path))
        return drv_fail(error, DRV_ERROR_FAILED, "it is the destination");
    g_auto(DrvFd) fd = source ? open(source->entry.path, O_RDONLY | O_CLOEXEC) : -1;
    return source && (fd >= 0 || drv_fail_errno(error, errno, NULL)) && append_stream(shell, target, fd, error);
}

static gboolean run_append(DrvShell *shell, GError **error)
{
    if (g_strv_length(shell->operands) < 2)
        return drv_fail(error, DRV_ERROR_FAILED, "a source and a destination are needed");
    g_autoptr(DrvPathData) target = drv_path_data_match(shell, drv_shell_pop(shell), error);
    if (!target)
        return FALSE;
    g_autofree char *parent = drv_path_parent(target->entry.path);
    DrvStorage *storage = target->entry.storage;
    if (shell->operands[1] && g_strv_contains((const char *const *)shell->operands, "-"))
        return drv_fail(error, DRV_ERROR_FAILED, "standard input must be the only source");
    if (!drv_path_data_can(target, DRV_CAP_APPEND))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "`%s': its store cannot append", target->shown);
    if (target->exists ? !drv_path_data_expect_file(target, error)
                       : !drv_storage_mkdir(storage, parent, error) || !drv_path_data_create(target, error))
        return drv_prefix(error, "`%s': ", target->shown);
    for (char **name = shell->operands; *name; name++) {
        if (!append_file(shell, &target->entry, *name, error))
            return drv_prefix(error, "`%s' to `%s': ", *name, target->shown);
    }
    return TRUE;
}

typedef struct {
    int fd;
    guint64 length;
} Merge;

static gboolean merge_bytes(Merge *self, const void *bytes, gsize length, GError **error)
{
    if (!drv_fd_write_at(self->fd, bytes, length, self->length))
        return drv_fail_errno(error, errno, "cannot write");
    self->length += length;
    return TRUE;
}

static gboolean merge_buffer(DrvBuffer *buffer, gpointer merge, GError **error)
{
    return merge_bytes(merge, buffer->data, buffer->length, error);
}

static gboolean merge_file(const DrvShell *shell, const DrvPathData *item, gpointer merge, GError **error)
{
    if (drv_path_data_is_directory(item) || (item->entry.size == 0 && drv_shell_has(shell, "skip-empty-file")))
        return TRUE;
    return drv_path_data_expect_file(item, error) && drv_storage_stream(&item->entry, merge_buffer, merge, error) &&
           (!drv_shell_has(shell, "nl") || merge_bytes(merge, "\n", 1, error));
}

static gboolean merge_operand(const DrvShell *shell, const DrvPathData *item, gpointer merge, GError **error)
{
    return drv_path_data_is_directory(item)
               ? drv_visit_children(&(DrvVisitor){shell, merge_file, .data = merge}, item, DRV_BY_NAME, error)
               : merge_file(shell, item, merge, error);
}

/* The result gets its name only if every source went into it. */
static gboolean run_merge(DrvShell *shell, GError **error)
{
    g_autoptr(DrvPathData) target = drv_path_data_find(shell, drv_shell_pop(shell), DRV_BARE_IS_LOCAL, error);

    if (!target)
        return FALSE;
    DrvStorage *local = target->entry.storage;
    g_autofree char *name = drv_scratch_name(), *parent = drv_path_parent(target->entry.path);
    g_autofree char *aside = drv_path_join(parent, name);
    if (*local->url)
        return drv_fail(error, DRV_ERROR_FAILED, "`%s' is not on local disk", target->shown);
    if (target->exists ? !drv_path_data_expect_file(target, error) : !drv_storage_mkdir(local, parent, error))
        return drv_prefix(error, "`%s': ", target->shown);
    Merge self = {.fd = open(aside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    if (self.fd < 0)
        return drv_fail_errno(error, errno, "cannot write in %s", parent);
    drv_visit_operands(&(DrvVisitor){shell, merge_operand, .data = &self}, error);
    if (close(self.fd) != 0 && !*error)
        drv_error_set_errno(error, errno, "cannot write in %s", parent);
    if (*error || shell->report->errors > 0 || !drv_storage_rename(local, aside, target->entry.path, error))
        unlink(aside);
    return !*error;
}

#define THREADS "[-t THREADS] [-q QUEUE]"
#define PUT_USAGE "[-f] [-p] [-l] [-d] " THREADS " LOCAL... DST"
#define GET_USAGE "[-f] [-p] [-ignoreCrc] " THREADS " SRC... LOCAL"

const DrvVerb drv_transfer_verbs[] = {
    {"put", PUT_USAGE, 1, 0, run_transfer, NULL, "Copy local files, or standard input for -"},
    {"copyFromLocal", PUT_USAGE, 1, 0, run_transfer, NULL, "Copy local files, as -put does"},
    {"moveFromLocal", "[-f] [-p] [-l] [-d] LOCAL... DST", 1, 0, run_transfer, NULL,
     "Copy local files, and delete each once its copy is verified"},
    {"get", GET_USAGE, 1, 0, run_transfer, "-crc", "Copy files to local disk"},
    {"copyToLocal", GET_USAGE, 1, 0, run_transfer, "-crc", "Copy files to local disk, as -get does"},
    {"cp", "[-f] [-p[topax]] [-d] " THREADS " SRC... DST", 2, 0, run_transfer, NULL,
     "Copy files between any two stores"},
    {"mv", "SRC... DST", 2, 0, run_transfer, NULL, "Move files within one store"},
    {"appendToFile", "[-n] LOCAL... DST", 0, 0, run_append, NULL, "Append local files, or standard input for -"},
    {"getmerge", "[-nl] [-skip-empty-file] SRC... LOCAL", 2, 0, run_merge, NULL, "Join files into one local file"},
    {0},
};
