#include "base/units.h"

#include "base/context.h"

#define LARGEST 4e18 /* fits a signed 64-bit number with room to add */

/* Splits "1.5 GiB" into its number and its lower-cased unit. NULL if it starts with no plain decimal number. */
static char *split_number(const char *text, double *number)
{
    g_autofree char *clean = g_strstrip(g_ascii_strdown(text, -1));
    gsize digits = strspn(clean, "0123456789.");
    g_autofree char *numeral = g_strndup(clean, digits);
    char *end = NULL;

    *number = g_ascii_strtod(numeral, &end);
    return digits == 0 || *end ? NULL : g_strchug(g_strdup(clean + digits));
}

gboolean drv_parse_size(const char *text, guint64 *bytes, GError **error)
{
    static const char prefixes[] = "kmgtpe";
    double number = 0;
    g_autofree char *unit = split_number(text, &number);
    const char *prefix = unit && *unit ? strchr(prefixes, *unit) : NULL;
    const char *rest = prefix ? unit + 1 : unit;

    if (prefix)
        number *= (double)(DRV_KIB << 10 * (prefix - prefixes));
    gboolean has_unit = rest && (!*rest || g_str_equal(rest, "b"));
    gboolean has_binary_unit = prefix && g_str_equal(rest, "ib");
    if (!(has_unit || has_binary_unit) || number > LARGEST)
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a size such as 4096, 64K or 2G", text);
    *bytes = (guint64)number;
    return TRUE;
}

static gboolean matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

gboolean drv_parse_rate(const char *text, guint64 *bytes_per_second, GError **error)
{
    g_autofree char *size = g_strstrip(g_strdup(text));
    double number = 0;
    g_autofree char *unit = split_number(size, &number);
    gboolean is_bytes_ps = g_str_has_suffix(size, "Bps");

    if (matches("[KMGT]b/s$", size))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" may mean bits or bytes", size) ||
               drv_hint(error, "write Mbit/s or MB/s");
    if (unit && !is_bytes_ps && matches("^[kmgt]?(bits?(/s)?|bps)$", unit)) {
        for (gsize power = strcspn("bkmgt", (char[]){*unit, 0}); power > 0; power--)
            number *= 1000;
        *bytes_per_second = (guint64)MIN(number / 8, LARGEST);
        return TRUE;
    }
    if (is_bytes_ps || matches("/[sS]$", size))
        size[strlen(size) - 2] = 0;
    return drv_parse_size(size, bytes_per_second, NULL) ||
           drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a rate such as 50M, 200MB/s or 1Gbit", text);
}

gboolean drv_parse_time_of_day(const char *text, guint64 *minute, GError **error)
{
    g_autofree char *clean = g_strstrip(g_strdup(text));
    char *colon = NULL;

    if (!matches("^([01]?\\d|2[0-3]):[0-5]\\d$", clean))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a time of day from 00:00 to 23:59", clean);
    *minute = 60 * g_ascii_strtoull(clean, &colon, 10);
    *minute += g_ascii_strtoull(colon + 1, NULL, 10);
    return TRUE;
}

gboolean drv_parse_count(const char *text, guint64 *count, GError **error)
{
    g_autofree char *clean = g_strstrip(g_strdup(text));

    return g_ascii_string_to_unsigned(clean, 10, 0, G_MAXINT64, count, NULL) ||
           drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a whole number", text);
}

gboolean drv_parse_boolean(const char *text, gboolean *value, GError **error)
{
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));

    *value = g_str_equal(word, "true");
    return *value || g_str_equal(word, "false") ||
           drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is neither true nor false", text);
}

gboolean drv_parse_duration(const char *text, gint64 unit, gint64 *duration, GError **error)
{
    const struct {
        const char *name;
        gint64 length;
    } units[] = {
        {"", unit},
        {"us", 1},
        {"ms", DRV_MS},
        {"s", DRV_SECOND},
        {"m", 60 * DRV_SECOND},
        {"h", 3600 * DRV_SECOND},
        {"d", 86400 * DRV_SECOND},
    };
    double number = 0;
    g_autofree char *name = split_number(text, &number);

    for (gsize i = 0; name && i < G_N_ELEMENTS(units); i++) {
        if (g_str_equal(name, units[i].name) && number * (double)units[i].length <= LARGEST / 16) {
            *duration = (gint64)(number * (double)units[i].length);
            return TRUE;
        }
    }
    return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a duration such as 500ms, 30s or 2m", text);
}

char *drv_format_size(guint64 bytes)
{
    static const char prefixes[] = "KMGTPE";
    double value = (double)bytes / 1024;
    gsize prefix = 0;

    if (bytes < DRV_KIB)
        return g_strdup_printf("%u B", (guint)bytes);
    for (; value >= 1024; prefix++)
        value /= 1024;
    return g_strdup_printf("%.1f %ciB", value, prefixes[prefix]);
}

char *drv_format_duration(double seconds)
{
    if (seconds < 60)
        return g_strdup_printf(seconds < 10 ? "%.2f s" : "%.0f s", seconds);
    guint whole = (guint)MIN(seconds, G_MAXINT);
    if (whole < 3600)
        return g_strdup_printf("%u min %02u s", whole / 60, whole % 60);
    return g_strdup_printf("%u h %02u min", whole / 3600, whole / 60 % 60);
}
