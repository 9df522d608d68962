#include "base/bytes.h"
#include "codec/codec.h"
#include "hadoop/sequence_file.h"
#include "hadoop/writable.h"

static gboolean emit_to_coder(const guint8 *bytes, gsize length, gpointer coder, GError **error)
{
    return drv_coder_write(coder, bytes, length, error);
}

static const char *const names[] = {"gzip", "deflate", "snappy", "lz4", "zstd", "bzip2", "lzop", "lzo_deflate"};

/* Runs, words and noise in turn. */
static GByteArray *sample(gsize length)
{
    GByteArray *bytes = g_byte_array_set_size(g_byte_array_sized_new(1), length);

    for (gsize at = 0; at < length;) {
        int kind = g_test_rand_int_range(0, 3), run = g_test_rand_int_range(1, 9000);
        for (guint32 state = g_test_rand_int(); run-- > 0 && at < length; state = state * 1664525 + 1013904223, at++)
            bytes->data[at] = kind == 0 ? at / 4 % 2 : kind == 1 ? 'a' + (state >> 30) + at % 7 : state >> 24;
    }
    return bytes;
}

static gboolean feed(DrvEmit emit, gpointer data, const GByteArray *bytes, int most, GError **error)
{
    for (gsize at = 0, step = 0; at < bytes->len; at += step) {
        step = g_test_rand_int_range(1, most + 1);
        step = MIN(step, bytes->len - at);
        g_autofree guint8 *piece = g_memdup2(bytes->data + at, step); /* so that ASan sees its bounds */
        if (!emit(piece, step, data, error))
            return FALSE;
    }
    return TRUE;
}

static GByteArray *encode(const DrvCodec *codec, const GByteArray *plain, guint lanes)
{
    GByteArray *packed = g_byte_array_new();
    g_autoptr(DrvCoder) encoder = drv_encoder_new(codec, lanes, drv_emit_to_array, packed, NULL);

    g_assert_true(feed(emit_to_coder, encoder, plain, 300000, NULL) && drv_coder_finish(encoder, NULL));
    return packed;
}

static GByteArray *decode(const DrvCodec *codec, const GByteArray *packed, int most, GError **error)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();
    g_autoptr(DrvCoder) decoder = drv_decoder_new(codec, drv_emit_to_array, plain, NULL);

    return feed(emit_to_coder, decoder, packed, most, error) && drv_coder_finish(decoder, error)
               ? g_steal_pointer(&plain)
               : NULL;
}

static void any_cut_round_trips(void)
{
    static const gsize lengths[] = {0, 1, 700, 131072, 218422, 1048576, 2300001};

    for (gsize i = 0; i < G_N_ELEMENTS(names) * G_N_ELEMENTS(lengths); i++) {
        const DrvCodec *codec = drv_codec_by_name(names[i % G_N_ELEMENTS(names)]);
        g_autoptr(GByteArray) plain = sample(lengths[i / G_N_ELEMENTS(names)]);
        g_autoptr(GByteArray) packed = encode(codec, plain, 1), in_lanes = encode(codec, plain, 3);
        g_test_message("%s, %u bytes", codec->name, plain->len);
        g_assert_cmpmem(packed->data, packed->len, in_lanes->data, in_lanes->len);
        g_byte_array_append(packed, in_lanes->data, in_lanes->len);
        g_autoptr(GByteArray) twice = decode(codec, packed, plain->len < 200000 ? 9 : 400000, NULL);
        g_assert_nonnull(twice);
        g_assert_cmpuint(twice->len, ==, (gsize)2 * plain->len);
        g_assert_cmpmem(twice->data, plain->len, plain->data, plain->len);
        g_assert_true(plain->len == 0 || memcmp(twice->data + plain->len, plain->data, plain->len) == 0);
    }
}

static void any_cut_off_fails(void)
{
    g_autoptr(GByteArray) plain = sample(600);

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GByteArray) packed = encode(drv_codec_by_name(names[i]), plain, 1);
        while (g_byte_array_set_size(packed, packed->len - 1)->len > 0) {
            g_autoptr(GError) error = NULL;
            g_assert_null(decode(drv_codec_by_name(names[i]), packed, 50, &error));
            g_assert_error(error, DRV_ERROR, DRV_ERROR_MALFORMED);
        }
    }
}

static void any_flip_fails_or_is_harmless(void)
{
    static const char *const checked[] = {"gzip", "deflate", "zstd", "bzip2", "lzop"};

    for (gsize round = 0; round < 300; round++) {
        const DrvCodec *codec = drv_codec_by_name(checked[round % G_N_ELEMENTS(checked)]);
        g_autoptr(GByteArray) plain = sample(5000), packed = encode(codec, plain, 1);
        packed->data[g_test_rand_int_range(0, (int)packed->len)] ^= 1 << round % 8;
        g_autoptr(GByteArray) decoded = decode(codec, packed, 5000, NULL);
        if (decoded)
            g_assert_cmpmem(decoded->data, decoded->len, plain->data, plain->len);
    }
}

static void codecs_are_found(void)
{
    gsize stem = 0;

    g_assert_true(drv_codec_by_suffix("/d/a.log.gzip", &stem) == drv_codec_by_name("GZ"));
    g_assert_cmpuint(stem, ==, 8);
    g_assert_null(drv_codec_by_suffix("/d.gz/a", &stem));
    g_assert_cmpuint(stem, ==, 7);
    g_assert_null(drv_codec_by_suffix("/d/.gz", NULL));
    g_assert_cmpstr(drv_codec_by_class("org.apache.hadoop.io.compress.DeflateCodec")->suffix, ==, ".deflate");
    g_assert_cmpstr(drv_codec_by_name("lzo")->java_class, ==, "com.hadoop.compression.lzo.LzopCodec");
}

static void assert_prints(const char *name, const char *bytes, gsize length, const char *expected)
{
    g_autofree char *java_class = g_strconcat(DRV_WRITABLE_PACKAGE, name, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean ok = drv_writable_print(java_class, (DrvInput){(const guint8 *)bytes, length}, text, NULL);

    g_assert_cmpstr(ok ? text->str : NULL, ==, expected);
}

static void writables_read_as_in_java(void)
{
    for (int round = 0; round < 2000; round++) {
        gint64 value = (gint64)((guint64)g_test_rand_int() << 32 | (guint32)g_test_rand_int()) >> round % 64, back = 0;
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        drv_writable_put_vlong(bytes, value);
        g_assert_false(drv_writable_get_vlong(&(DrvInput){bytes->data, bytes->len - 1}, &back));
        g_assert_true(drv_writable_get_vlong(&(DrvInput){bytes->data, bytes->len}, &back));
        g_assert_cmpint(back, ==, value);
    }
    assert_prints("VIntWritable", "\x8e\x01\x2c", 3, "300");
    assert_prints("VLongWritable", "\x87\x70", 2, "-113");
    assert_prints("IntWritable", "\xff\xff\xff\xfe", 4, "-2");
    assert_prints("IntWritable", "\xff\xff\xff", 3, NULL);
    assert_prints("BytesWritable", "\0\0\0\2\x0a\xff", 6, "0a ff");
    assert_prints("Text", "\2hi", 3, "hi");
    assert_prints("FloatWritable", "\x3d\xcc\xcc\xcd", 4, "0.1");
    assert_prints("DoubleWritable", "\x40\x59\0\0\0\0\0\0", 8, "100.0");
    assert_prints("DoubleWritable", "\x41\x63\x12\xd0\0\0\0\0", 8, "1.0E7");
    assert_prints("MapWritable", "", 0, NULL);
}

static gboolean note_record(G_GNUC_UNUSED const DrvSequenceHeader *header, DrvInput key, DrvInput value, gpointer all,
                            G_GNUC_UNUSED GError **error)
{
    drv_append_counted(all, key.bytes, key.length);
    drv_append_counted(all, value.bytes, value.length);
    return TRUE;
}

static gboolean feed_reader(const guint8 *bytes, gsize length, gpointer reader, GError **error)
{
    return drv_sequence_reader_feed(reader, bytes, length, error);
}

static gboolean read_records(const GByteArray *file, gsize limit, int most, GByteArray *records)
{
    g_autoptr(DrvSequenceReader) reader = drv_sequence_reader_new(limit, note_record, records);

    return feed(feed_reader, reader, file, most, NULL) && drv_sequence_reader_finish(reader, NULL);
}

static void sequence_files_round_trip(void)
{
    const gsize huge = 1100000;
    g_autoptr(GByteArray) pool = sample(huge);

    for (gsize round = 0; round < 1 + 2 * G_N_ELEMENTS(names); round++) {
        DrvSequenceHeader header = {"k", "v", round ? 1 + round % 2 : 0, NULL};
        g_autoptr(GByteArray) file = g_byte_array_new(), wrote = g_byte_array_new(), read = g_byte_array_new();
        header.codec = round ? drv_codec_by_name(names[(round - 1) / 2]) : NULL;
        g_autoptr(DrvSequenceWriter) writer = drv_sequence_writer_new(&header, drv_emit_to_array, file, NULL);
        for (int i = 0; i < 40; i++) {
            DrvInput key = {pool->data + i, i % 5}, value = {pool->data, i == 20 ? huge : (gsize)i % 3 * 150};
            g_assert_true(drv_sequence_writer_add(writer, key, value, NULL) &&
                          note_record(NULL, key, value, wrote, NULL));
        }
        g_assert_true(drv_sequence_writer_flush(writer, NULL));
        g_assert_true(read_records(file, 2 * huge, round % 3 ? 70000 : 40, read));
        g_assert_cmpmem(read->data, read->len, wrote->data, wrote->len);
        g_assert_false(read_records(file, huge - 1, 70000, read));
        g_assert_false(read_records(g_byte_array_set_size(file, file->len - 1), 2 * huge, 70000, read));
    }
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/codec/streams-round-trip-however-they-are-cut", any_cut_round_trips);
    g_test_add_func("/codec/a-cut-off-stream-fails", any_cut_off_fails);
    g_test_add_func("/codec/a-flipped-bit-fails-or-changes-nothing", any_flip_fails_or_is_harmless);
    g_test_add_func("/codec/is-found-by-name-suffix-and-class", codecs_are_found);
    g_test_add_func("/writable/reads-as-in-java", writables_read_as_in_java);
    g_test_add_func("/sequence-file/round-trips-in-every-layout-and-codec", sequence_files_round_trip);
    return g_test_run();
}
