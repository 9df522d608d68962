#include "hadoop/writable.h"

#include "base/bytes.h"
#include "base/error.h"

#include <math.h>
#include <stdlib.h>

/* A first byte from -112 up is the value. Below that, it counts the bytes that follow, and below -120 those are the
 * complement of a negative number. */
#define POSITIVE (-112)
#define NEGATIVE (-120)

gsize drv_vlong_length(guint8 first)
{
    gint8 mark = (gint8)first;

    return mark >= POSITIVE ? 1 : 1 + (mark >= NEGATIVE ? POSITIVE : NEGATIVE) - mark;
}

static gboolean get_number(DrvInput *input, gsize width, guint64 *value)
{
    if (input->length < width)
        return FALSE;
    *value = 0;
    for (gsize i = 0; i < width; i++)
        *value = *value << 8 | input->bytes[i];
    drv_input_skip(input, width);
    return TRUE;
}

gboolean drv_writable_get_vlong(DrvInput *input, gint64 *value)
{
    if (input->length == 0 || input->length < drv_vlong_length(input->bytes[0]))
        return FALSE;
    gint8 mark = (gint8)input->bytes[0];
    guint64 rest = 0;

    drv_input_skip(input, 1);
    get_number(input, drv_vlong_length(mark) - 1, &rest);
    *value = mark >= POSITIVE ? mark : (gint64)(mark >= NEGATIVE ? rest : ~rest);
    return TRUE;
}

static gboolean get_int(DrvInput *input, gint32 *value)
{
    guint64 bits = 0;
    gboolean ok = get_number(input, 4, &bits);

    *value = (gint32)bits;
    return ok;
}

static gboolean get_contents(DrvInput *input, DrvInput rest, gint64 length, DrvInput *contents)
{
    if (length < 0 || (guint64)length > rest.length)
        return FALSE;
    *contents = (DrvInput){rest.bytes, length};
    *input = rest;
    drv_input_skip(input, length);
    return TRUE;
}

gboolean drv_writable_get_text(DrvInput *input, DrvInput *contents)
{
    DrvInput rest = *input;
    gint64 length;

    return drv_writable_get_vlong(&rest, &length) && get_contents(input, rest, length, contents);
}

static gboolean get_bytes(DrvInput *input, DrvInput *contents)
{
    DrvInput rest = *input;
    gint32 length;

    return get_int(&rest, &length) && get_contents(input, rest, length, contents);
}

void drv_writable_put_vlong(GByteArray *out, gint64 value)
{
    if (value >= POSITIVE && value <= G_MAXINT8) {
        drv_append_be(out, 1, value);
        return;
    }
    guint64 rest = value < 0 ? ~value : value;
    int width = 8 - __builtin_clzll(rest) / 8;

    drv_append_be(out, 1, (value < 0 ? NEGATIVE : POSITIVE) - width);
    drv_append_be(out, width, rest);
}

void drv_writable_put_int(GByteArray *out, gint32 value)
{
    drv_append_be(out, 4, value);
}

void drv_writable_put_long(GByteArray *out, gint64 value)
{
    drv_append_be(out, 8, value);
}

void drv_writable_put_text(GByteArray *out, const char *text)
{
    drv_writable_put_vlong(out, (gint64)strlen(text));
    g_byte_array_append(out, (const guint8 *)text, (guint)strlen(text));
}

void drv_print_java_real(double value, gboolean is_float, GString *out)
{
    char format[8], text[G_ASCII_DTOSTR_BUF_SIZE];
    int decimals = 0;

    if (!isfinite(value)) {
        g_string_append(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    for (gboolean exact = FALSE; !exact;) {
        g_snprintf(format, sizeof format, "%%.%de", ++decimals);
        double parsed = g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, value), NULL);
        exact = (is_float ? (float)parsed : parsed) == value;
    }
    const char *mark = strchr(text, 'e');
    int exponent = (int)strtol(mark + 1, NULL, 10);
    if (exponent < -3 || exponent >= 7) {
        g_string_append_printf(out, "%.*sE%d", (int)(mark - text), text, exponent);
        return;
    }
    decimals -= decimals == 1 && mark[-1] == '0';
    g_snprintf(format, sizeof format, "%%.%df", MAX(decimals - exponent, 1));
    g_string_append(out, g_ascii_formatd(text, sizeof text, format, g_ascii_strtod(text, NULL)));
}

typedef enum { NOTHING, TEXT, BYTES, VLONG, INTEGER, BOOLEAN, REAL } Form;

static const struct {
    const char *java_class;
    Form form;
    guint width;
} classes[] = {
    {DRV_WRITABLE_PACKAGE "NullWritable", NOTHING, 0},
    {DRV_WRITABLE_PACKAGE "Text", TEXT, 0},
    {DRV_WRITABLE_PACKAGE "BytesWritable", BYTES, 0},
    {"org.apache.hadoop.hbase.io.ImmutableBytesWritable", BYTES, 0},
    {DRV_WRITABLE_PACKAGE "VIntWritable", VLONG, 0},
    {DRV_WRITABLE_PACKAGE "VLongWritable", VLONG, 0},
    {DRV_WRITABLE_PACKAGE "ByteWritable", INTEGER, 1},
    {DRV_WRITABLE_PACKAGE "ShortWritable", INTEGER, 2},
    {DRV_WRITABLE_PACKAGE "IntWritable", INTEGER, 4},
    {DRV_WRITABLE_PACKAGE "LongWritable", INTEGER, 8},
    {DRV_WRITABLE_PACKAGE "BooleanWritable", BOOLEAN, 1},
    {DRV_WRITABLE_PACKAGE "FloatWritable", REAL, 4},
    {DRV_WRITABLE_PACKAGE "DoubleWritable", REAL, 8},
};

static void print_fixed(Form form, guint width, guint64 bits, GString *out)
{
    union {
        guint32 bits;
        float value;
    } narrow = {(guint32)bits};
    union {
        guint64 bits;
        double value;
    } wide = {bits};
    guint unused = 64 - 8 * width;

    if (form == REAL)
        drv_print_java_real(width == 4 ? narrow.value : wide.value, width == 4, out);
    else if (form == BOOLEAN)
        g_string_append(out, bits ? "true" : "false");
    else
        g_string_append_printf(out, "%" G_GINT64_FORMAT, (gint64)(bits << unused) >> unused);
}

static gboolean print(Form form, guint width, DrvInput *value, GString *out)
{
    DrvInput contents;
    gint64 number;

    if (form == NOTHING) {
        g_string_append(out, "(null)");
    } else if (form == TEXT && drv_writable_get_text(value, &contents)) {
        g_string_append_len(out, (const char *)contents.bytes, (gssize)contents.length);
    } else if (form == BYTES && get_bytes(value, &contents)) {
        for (gsize i = 0; i < contents.length; i++)
            g_string_append_printf(out, i > 0 ? " %02x" : "%02x", contents.bytes[i]);
    } else if (form == VLONG && drv_writable_get_vlong(value, &number)) {
        print_fixed(INTEGER, 8, number, out);
    } else if (width > 0 && get_number(value, width, (guint64 *)&number)) {
        print_fixed(form, width, number, out);
    } else {
        return FALSE;
    }
    return value->length == 0;
}

gboolean drv_writable_print(const char *java_class, DrvInput value, GString *out, GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(classes); i++) {
        if (g_str_equal(java_class, classes[i].java_class))
            return print(classes[i].form, classes[i].width, &value, out) ||
                   drv_fail(error, DRV_ERROR_MALFORMED, "a value is no valid %s", java_class);
    }
    return drv_fail(error, DRV_ERROR_UNSUPPORTED, "values of the class %s can only be shown by Java", java_class);
}
