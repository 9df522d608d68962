#include "base/option.h"

#include "base/bandwidth.h"
#include "base/error.h"
#include "base/units.h"

#define MAX_NAME 64

char *drv_option_form(const DrvOption *option)
{
    return g_strjoin(g_str_has_prefix(option->value_name ?: "", "[=") ? "" : " ", option->name, option->value_name,
                     NULL);
}

const DrvOption *drv_options_find(DrvOptionTable table, const char *name)
{
    for (; *table; table++) {
        if (g_str_equal((*table)->name, name))
            return *table;
    }
    return NULL;
}

static gsize edit_distance(const char *typed, const char *known)
{
    gsize length = strnlen(known, MAX_NAME), row[MAX_NAME + 1];

    for (gsize j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        gsize diagonal = row[0]++;
        for (gsize j = 1; j <= length; j++) {
            gsize replace = diagonal + (g_ascii_tolower(*typed) != g_ascii_tolower(known[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const char *drv_suggest_word(const char *const *words, const char *typed)
{
    const char *nearest = NULL;

    for (gsize least = 3; *words; words++) {
        gsize distance = edit_distance(typed, *words);
        if (distance < least) {
            least = distance;
            nearest = *words;
        }
    }
    return nearest;
}

const char *drv_options_suggest(DrvOptionTable table, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (; *table; table++) {
        if ((*table)->help)
            g_ptr_array_add(names, (char *)(*table)->name);
    }
    g_ptr_array_add(names, NULL);
    return drv_suggest_word((const char *const *)names->pdata, name);
}

void drv_options_init(DrvOptionTable table, gpointer settings)
{
    for (; *table; table++) {
        if ((*table)->default_value)
            drv_option_set(*table, settings, (*table)->default_value, NULL);
        else if ((*table)->unset)
            G_STRUCT_MEMBER(guint64, settings, (*table)->offset) = (*table)->unset;
    }
}

void drv_options_clear(DrvOptionTable table, gpointer settings)
{
    for (; *table; table++) {
        gpointer field = G_STRUCT_MEMBER_P(settings, (*table)->offset);
        if ((*table)->type == DRV_OPTION_TEXT)
            g_clear_pointer((char **)field, g_free);
        else if ((*table)->type == DRV_OPTION_LIST)
            g_clear_pointer((GPtrArray **)field, g_ptr_array_unref);
    }
}

static gboolean set_number(const DrvOption *option, guint64 *field, const char *value, GError **error)
{
    gboolean is_size = option->type == DRV_OPTION_SIZE;
    guint64 number = 0;

    if (!(is_size ? drv_parse_size : drv_parse_count)(value, &number, error))
        return FALSE;
    if (number < option->least || (option->most && number > option->most)) {
        guint64 limit = number < option->least ? option->least : option->most;
        g_autofree char *text = is_size ? drv_format_size(limit) : g_strdup_printf("%" G_GUINT64_FORMAT, limit);
        return drv_fail(error, DRV_ERROR_USAGE, "it must be at %s %s", number < limit ? "least" : "most", text);
    }
    *field = number;
    return TRUE;
}

/* A bare number is refused, since one user means seconds by it and another days. */
static gboolean set_duration(guint64 *field, const char *value, GError **error)
{
    gint64 duration = 0;

    if (!drv_parse_duration(value, 0, &duration, NULL) || duration == 0)
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a duration such as 90s, 15m, 6h or 2d", value);
    *field = duration;
    return TRUE;
}

gboolean drv_option_set(const DrvOption *option, gpointer settings, const char *value, GError **error)
{
    gpointer field = G_STRUCT_MEMBER_P(settings, option->offset);

    if (option->type == DRV_OPTION_FLAG)
        return drv_parse_boolean(value ?: "true", field, error);
    value = value ?: option->bare_value;
    if (!value || (!*value && (option->help || option->type != DRV_OPTION_LIST)))
        return drv_fail(error, DRV_ERROR_USAGE, "it needs a value");
    if (option->type == DRV_OPTION_TEXT) {
        g_free(*(char **)field);
        *(char **)field = g_strdup(value);
    } else if (option->type == DRV_OPTION_LIST) {
        GPtrArray **list = field;
        *list = *list ?: g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(*list, g_strdup(value));
    } else if (option->type == DRV_OPTION_DURATION) {
        return set_duration(field, value, error);
    } else if (option->type == DRV_OPTION_BANDWIDTH) {
        return drv_bandwidth_parse(value, field, error);
    } else {
        return set_number(option, field, value, error);
    }
    return TRUE;
}
