/* usage: programs-conformance URL
 * What every back end must do, and what each capability that it claims must do. URL must not exist. */
#include "base/path.h"
#include "base/units.h"
#include "checksum/crc.h"
#include "storage/location/location.h"
#include "storage/whole_file.h"

#define PART (5 * DRV_MIB)
#define OK(call)                                                                                                       \
    do {                                                                                                               \
        g_autoptr(GError) error = NULL;                                                                                \
        gboolean succeeded = !!(call);                                                                                 \
        g_assert_no_error(error);                                                                                      \
        g_assert_true(succeeded);                                                                                      \
    } while (0)
#define FAILS(call, code)                                                                                              \
    do {                                                                                                               \
        g_autoptr(GError) error = NULL;                                                                                \
        g_assert_false(call);                                                                                          \
        g_assert_error(error, DRV_ERROR, code);                                                                        \
    } while (0)

static DrvLocation root;
static DrvStorage *storage;
static guint8 *noise; /* three parts of it */
static char *here;    /* a directory for the current test */

static const char *at(const char *name)
{
    char *path = drv_path_join(here, name);

    g_test_queue_free(path);
    return path;
}

static gboolean has(DrvCaps cap)
{
    return (drv_storage_caps(storage, here) & cap) != 0;
}

static DrvWriteSpec spec_for(const char *name, guint64 size)
{
    return (DrvWriteSpec){.path = at(name), .temp_name = ".temp", .size = size, .part_size = PART};
}

static void save(const char *name, const void *data, gsize size)
{
    DrvWriteSpec spec = spec_for(name, size);

    OK(drv_storage_save(storage, &spec, data, &error));
}

static const DrvEntry *entry_at(const char *name)
{
    DrvEntry *entry = NULL;

    OK(entry = drv_storage_stat(storage, at(name), &error));
    g_test_queue_free(entry);
    return entry;
}

static void assert_holds(const char *name, const void *data, gsize size)
{
    g_autoptr(GBytes) bytes = NULL;

    OK(bytes = drv_storage_load(storage, entry_at(name), size, &error));
    g_assert_cmpmem(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), data, size);
}

static guint count_entries(const char *name)
{
    g_autoptr(GPtrArray) entries = NULL;

    OK(entries = drv_storage_list_all(storage, at(name), &error));
    return entries->len;
}

static void sizes(void)
{
    static const gsize edges[] = {1, DRV_CHUNK, 64 * DRV_KIB, 256 * DRV_KIB, 512 * DRV_KIB, DRV_MIB, PART, 2 * PART};

    for (gsize i = 0; i < 3 * G_N_ELEMENTS(edges); i++) {
        gsize size = edges[i / 3] + i % 3 - 1;
        guint32 crc = 0;
        save("f", noise + i, size);
        assert_holds("f", noise + i, size);
        OK(drv_storage_crc(storage, entry_at("f"), &crc, &error));
        g_assert_cmphex(crc, ==, drv_crc32c(0, noise + i, size));
    }
    g_assert_cmpuint(count_entries(""), ==, 1);
}

static void names(void)
{
    g_autofree char *longest = g_strnfill(255, 'n');
    const char *const all[] = {"two words", " edges ",  "a+b", "100%",           "%41",  "a?b#c",
                               "*",         "\"it's\"", "<&>", "a\nb\t\x01\x1b", "数据", longest};
    const char *refused = g_getenv("STORE_REFUSES_IN_NAMES") ?: ""; /* characters that it is known not to keep */
    guint saved = 0;

    for (gsize i = 0; i < G_N_ELEMENTS(all); i++) {
        DrvWriteSpec spec = spec_for(all[i], strlen(all[i]));
        if (strpbrk(all[i], refused)) {
            FAILS(drv_storage_save(storage, &spec, all[i], &error), DRV_ERROR_FAILED);
        } else {
            OK(drv_storage_save(storage, &spec, all[i], &error));
            saved++;
        }
    }
    g_autoptr(GPtrArray) entries = drv_storage_list_all(storage, here, NULL);
    g_assert_cmpuint(entries->len, ==, saved);
    for (guint i = 0; i < entries->len; i++) {
        const DrvEntry *entry = entries->pdata[i];
        g_assert_true(drv_entry_is_same(entry, entry_at(entry->name)));
        assert_holds(entry->name, entry->name, strlen(entry->name));
        OK(drv_storage_remove(storage, entry->path, DRV_ENTRY_FILE, &error));
    }
    g_assert_cmpuint(count_entries(""), ==, 0);
}

static gboolean no_entry(G_GNUC_UNUSED const DrvEntry *entry, G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error)
{
    g_assert_not_reached();
}

static void directories(void)
{
    FAILS(drv_storage_stat(storage, at("a"), &error), DRV_ERROR_NOT_FOUND);
    FAILS(drv_storage_list(storage, at("a"), DRV_LIST_FOLLOW, no_entry, NULL, &error), DRV_ERROR_NOT_FOUND);
    OK(drv_storage_mkdir(storage, at("a/b"), &error) && drv_storage_mkdir(storage, at("a/b"), &error));
    OK(drv_storage_list(storage, at("a/b"), DRV_LIST_FOLLOW, no_entry, NULL, &error));
    g_assert_cmpint(entry_at("a")->type, ==, DRV_ENTRY_DIRECTORY);
    if (has(DRV_CAP_DIRECTORIES))
        FAILS(drv_storage_remove(storage, at("a"), DRV_ENTRY_DIRECTORY, &error), DRV_ERROR_EXISTS);
    else
        OK(drv_storage_remove(storage, at("a"), DRV_ENTRY_DIRECTORY, &error));
    g_assert_cmpint(entry_at("a/b")->type, ==, DRV_ENTRY_DIRECTORY);
    for (int again = 0; again < 2; again++)
        OK(drv_storage_remove(storage, at("a/b"), DRV_ENTRY_DIRECTORY, &error));
    g_assert_cmpuint(count_entries("a"), ==, 0);
}

static void ranges(void)
{
    g_autoptr(DrvReader) reader = NULL;
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(NULL, 2 * DRV_MIB, 0, NULL);

    save("f", noise, PART + 999);
    OK(reader = drv_storage_open(storage, entry_at("f"), &error));
    for (int round = 0; round < 40; round++) {
        guint64 offset = g_test_rand_int_range(0, PART + 999),
                length = g_test_rand_int_range(1, round % 2 ? 2000 : 2 * DRV_MIB);
        DrvSink sink = {.buffer = buffer};
        length = MIN(length, PART + 999 - offset);
        buffer->length = 0;
        OK(drv_reader_read(reader, offset, length, &sink, &error) && drv_sink_flush(&sink, &error));
        g_assert_cmpmem(buffer->data, buffer->length, noise + offset, length);
        g_assert_cmphex(sink.crc, ==, drv_crc32c(0, noise + offset, length));
    }
    FAILS(drv_reader_read(reader, PART, 1000, &(DrvSink){.buffer = buffer}, &error), DRV_ERROR_FAILED);
    if (reader->order != DRV_READ_FREE)
        OK(drv_reader_read(reader, 0, PART + 999, &(DrvSink){.buffer = buffer}, &error));
    OK(drv_reader_finish(reader, drv_crc32c(0, noise, PART + 999), &error));
    save("f", noise + 1, PART + 999);
    FAILS(drv_reader_finish(reader, drv_crc32c(0, noise, PART + 999), &error), DRV_ERROR_CHANGED);
}

static DrvWriter *create(const DrvWriteSpec *spec)
{
    DrvWriter *writer = NULL;

    OK(writer = drv_storage_create(storage, spec, &error));
    return writer;
}

static void parts_in_any_order(void)
{
    DrvWriteSpec spec = spec_for("f", 2 * PART + 5);
    guint32 crc = drv_crc32c(0, noise, spec.size), stored = 0;
    gint64 mtime = 0;

    spec.attributes = (DrvAttributes){.has_mtime = TRUE, .mtime = 1234567890123 * DRV_NS_PER_MS};
    save("f", "old", 3);
    g_autoptr(DrvWriter) writer = create(&spec);
    g_assert_cmpuint(writer->part_count, ==, 3);
    OK(drv_writer_put_part(writer, 2, noise, &error) && drv_writer_put_part(writer, 0, noise + 1, &error));
    FAILS(drv_writer_prepare(writer, crc, &error), DRV_ERROR_FAILED);
    OK(drv_writer_put_part(writer, 1, noise, &error));
    FAILS(drv_writer_prepare(writer, crc, &error), DRV_ERROR_CHECKSUM);
    OK(drv_writer_put_part(writer, 0, noise, &error) && drv_writer_prepare(writer, crc, &error));
    assert_holds("f", "old", 3);
    OK(drv_writer_publish(writer, &error));
    assert_holds("f", noise, spec.size);
    g_assert_cmpuint(count_entries(""), ==, 1);
    OK(drv_storage_recorded_mtime(storage, entry_at("f"), &mtime, &error));
    g_assert_cmpint(mtime, ==, spec.attributes.mtime);
    if (drv_storage_checksum(storage, entry_at("f"), &stored, NULL)) /* Hadoop 2 has none to give */
        g_assert_true(has(DRV_CAP_CHECKSUM) && stored == crc);
}

static void shared_parts(void)
{
    DrvWriteSpec spec = spec_for("f", 2 * PART + 5), other = spec;
    g_autoptr(DrvWriter) writer = create(&spec);

    other.temp_name = ".other";
    if (!has(DRV_CAP_SHARED_PARTS)) {
        FAILS(drv_storage_join(storage, &other, &writer->handle, &error), DRV_ERROR_UNSUPPORTED);
        OK(drv_writer_abort(writer, &error));
        return;
    }
    OK(drv_writer_share(writer, &error));
    for (guint turn = 2 * writer->part_count; turn-- > 0;) {
        g_autoptr(DrvWriter) joined = NULL;
        guint index = turn % writer->part_count;
        OK((joined = drv_storage_join(storage, &other, &writer->handle, &error)) &&
           drv_writer_put_part(joined, index, noise, &error));
        g_autofree char *token = drv_writer_part_token(joined, index);
        g_assert_true(drv_writer_add_shared_part(writer, index, joined->parts[index].crc, token));
    }
    OK(drv_writer_prepare(writer, drv_crc32c(0, noise, spec.size), &error) && drv_writer_publish(writer, &error));
    assert_holds("f", noise, spec.size);
    g_assert_cmpuint(count_entries(""), ==, 1);
}

/* The bytes change after their CRCs were taken, as in failing memory. */
static void the_far_side_checks(void)
{
    DrvWriteSpec spec = spec_for("f", 2048);
    g_autoptr(DrvWriter) writer = create(&spec);
    g_autoptr(DrvPart) part = drv_writer_open_part(writer, 0, NULL);
    g_autoptr(DrvBuffer) buffer = drv_buffer_acquire(NULL, spec.size, 0, NULL);
    DrvSink sink = {.buffer = buffer, .wants_sums = TRUE};

    OK(drv_sink_write(&sink, noise, spec.size, &error));
    buffer->data[700] ^= 4;
    g_assert_false(drv_part_write(part, buffer, NULL) && drv_part_close(part, sink.crc, NULL) &&
                   drv_writer_prepare(writer, sink.crc, NULL) && drv_writer_publish(writer, NULL));
    OK(drv_writer_abort(writer, &error));
    g_assert_cmpuint(count_entries(""), ==, 0);
}

/* For a store that is known to keep no CRC32Cs of parts. It must be told the whole's when it resumes, as the engine
 * does, and it may decline a copy that it cannot check. */
static gboolean lacks_crcs(void)
{
    return g_getenv("STORE_LACKS_CRCS") != NULL;
}

static void handles(void)
{
    static const gsize lengths[] = {0, 100, 2 * PART + 5};

    for (gsize i = 0; i < G_N_ELEMENTS(lengths); i++) {
        DrvWriteSpec spec = spec_for("f", lengths[i]);
        guint32 crc = drv_crc32c(0, noise, spec.size);
        spec.resumable = TRUE;
        g_autoptr(DrvWriter) dead = create(&spec), heir = NULL;
        for (guint part = 0; part < dead->part_count; part++)
            OK(drv_writer_put_part(dead, part, noise, &error));
        OK(drv_writer_prepare(dead, crc, &error));
        spec.has_crc = lacks_crcs();
        spec.crc = crc;
        OK(heir = drv_storage_resume(storage, &spec, &dead->handle, &error));
        OK(drv_writer_prepare(heir, crc, &error) && drv_writer_publish(heir, &error));
        assert_holds("f", noise, spec.size);

        g_autoptr(DrvWriter) abandoned = create(&spec);
        OK(drv_writer_put_part(abandoned, abandoned->part_count - 1, noise, &error));
        OK(drv_storage_discard(storage, spec.path, &abandoned->handle, 0, &error));
        g_assert_true(spec.size == 0 || !drv_storage_resume(storage, &spec, &abandoned->handle, NULL));
        g_assert_cmpuint(count_entries(""), ==, 1);
    }
}

static void lock_files(void)
{
    DrvLockFile *lock_file = NULL;
    DrvLockFileState state;

    OK(lock_file = drv_storage_create_lock_file(storage, at("new/lock"), "me", &error));
    FAILS(drv_storage_create_lock_file(storage, at("new/lock"), "you", &error), DRV_ERROR_EXISTS);
    OK(lock_file->renew(lock_file, &error) && drv_storage_read_lock_file(storage, at("new/lock"), &state, &error));
    g_assert_true(state.alive);
    g_assert_cmpstr(state.holder, ==, "me");
    g_free(state.holder);
    OK(drv_storage_remove(storage, at("new/lock"), DRV_ENTRY_FILE, &error));
    FAILS(lock_file->renew(lock_file, &error), DRV_ERROR_LOCKED);
    FAILS(drv_storage_read_lock_file(storage, at("new/lock"), &state, &error), DRV_ERROR_NOT_FOUND);
    lock_file->free(lock_file);
}

/* TRUE if the store claims `cap`, and the call succeeded. Otherwise it must have been refused as unsupported. */
static gboolean offered(DrvCaps cap, gboolean succeeded, GError **error)
{
    if (has(cap))
        g_assert_no_error(*error);
    else
        g_assert_error(*error, DRV_ERROR, DRV_ERROR_UNSUPPORTED);
    g_clear_error(error);
    g_assert_cmpint(succeeded, ==, has(cap));
    return succeeded;
}

static void capabilities(void)
{
    const DrvAttributes attributes = {.has_mtime = TRUE,
                                      .mtime = 86400 * DRV_NS_PER_SECOND,
                                      .has_mode = TRUE,
                                      .mode = 0640,
                                      .owner = g_get_user_name()};
    DrvWriteSpec tail = spec_for("grows", 3);
    GError *failure = NULL;

    save("a", "one", 3);
    save("b", "two", 3);
    save("c", "old", 3);
    save("grows", "abc", 3);
    gboolean copied = drv_storage_copy(storage, storage, entry_at("a"), drv_crc32c(0, "one", 3),
                                       &(DrvWriteSpec){.path = at("copy")}, &failure);
    if (lacks_crcs() && drv_error_is(failure, DRV_ERROR_UNSUPPORTED))
        g_clear_error(&failure);
    else if (offered(DRV_CAP_SERVER_COPY, copied, &failure))
        assert_holds("copy", "one", 3);
    if (offered(DRV_CAP_ATTRIBUTES, drv_storage_set_attributes(storage, at("a"), &attributes, &failure), &failure))
        g_assert_true(entry_at("a")->mtime == attributes.mtime && entry_at("a")->mode == attributes.mode);
    if (offered(DRV_CAP_RENAME, drv_storage_rename(storage, at("b"), at("c"), &failure), &failure))
        assert_holds("c", "two", 3);
    if (offered(DRV_CAP_CONCAT, drv_storage_concat(storage, at("a"), (const char *const[]){at("c"), NULL}, &failure),
                &failure))
        assert_holds("a", "onetwo", 6);

    g_autoptr(DrvWriter) writer = drv_storage_append(storage, &tail, &failure);
    if (offered(DRV_CAP_APPEND, writer != NULL, &failure)) {
        OK(drv_writer_put_part(writer, 0, "def", &error) &&
           drv_writer_prepare(writer, drv_crc32c(0, "def", 3), &error) && drv_writer_publish(writer, &error));
        assert_holds("grows", "abcdef", 6);
    }
    if (offered(DRV_CAP_SNAPSHOTS, drv_storage_snapshot(storage, DRV_SNAPSHOT_ALLOW, here, NULL, &failure), &failure)) {
        OK(drv_storage_snapshot(storage, DRV_SNAPSHOT_CREATE, here, "s", &error));
        save("grows", "later", 5);
        assert_holds(".snapshot/s/grows", "abcdef", has(DRV_CAP_APPEND) ? 6 : 3);
        OK(drv_storage_snapshot(storage, DRV_SNAPSHOT_DELETE, here, "s", &error));
        g_assert_cmpuint(count_entries(".snapshot"), ==, 0);
    }
    if (offered(DRV_CAP_TRASH, drv_storage_trash(storage, at("a"), &failure), &failure))
        FAILS(drv_storage_stat(storage, at("a"), &error), DRV_ERROR_NOT_FOUND);
}

static const struct Case {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"/storage/sizes-around-every-boundary-read-back", sizes},
    {"/storage/names-are-data", names},
    {"/storage/directories-may-be-empty-and-are-removed-alone", directories},
    {"/storage/ranges-are-exact-and-pinned", ranges},
    {"/storage/parts-go-in-any-order-and-appear-at-once", parts_in_any_order},
    {"/storage/shared-parts-may-be-written-twice", shared_parts},
    {"/storage/the-far-side-refuses-damaged-bytes", the_far_side_checks},
    {"/storage/a-handle-publishes-or-discards", handles},
    {"/storage/a-lock-file-is-exclusive", lock_files},
    {"/storage/capabilities-work-or-are-refused", capabilities},
};

static void run_case(gconstpointer data)
{
    const struct Case *self = data;
    g_autofree char *directory = here = drv_path_join(root.path, drv_path_name(self->name));

    OK(drv_storage_mkdir(storage, directory, &error));
    self->run();
}

int main(int count, char **arguments)
{
    g_autoptr(DrvConf) conf = drv_conf_new();
    g_autoptr(GRand) generator = g_rand_new_with_seed(1);
    g_autofree guint8 *bytes = noise = g_malloc(3 * PART);

    g_test_init(&count, &arguments, NULL);
    for (gsize i = 0; i < 3 * PART; i++)
        bytes[i] = g_rand_int(generator);
    drv_conf_set(conf, "dfs.blocksize", "1m", DRV_CONF_DEFINED);
    drv_conf_set(conf, "fs.s3a.retry.limit", "2", DRV_CONF_DEFINED);
    drv_conf_set(conf, "fs.gs.http.max.retry", "2", DRV_CONF_DEFINED);
    OK(count == 2 && drv_location_open(&root, arguments[1], DRV_BARE_IS_LOCAL, conf, &error));
    storage = root.storage;
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        g_test_add_data_func(cases[i].name, &cases[i], run_case);
    int status = g_test_run();
    drv_location_clear(&root);
    return status;
}
