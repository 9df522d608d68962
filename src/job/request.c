#include "job/request.h"

#define HIDDEN "(hidden)"

static char *remove_matches(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOTALL, 0, NULL);

    return g_regex_replace_literal(regex, text, -1, 0, "", 0, NULL);
}

/* In a store's URL, ? and ; are ordinary characters, and so is an @ after the port. */
char *drv_request_url(const char *text)
{
    g_autofree char *bare = remove_matches("^\\s*(jdbc|https?|thrift):[^;?#]*\\K[;?#].*", text);

    return remove_matches("(?<=://)[^/@:]*:(?!\\d{2,5}/).*@", bare);
}

/* Any key may hold a secret, so only numbers and switches are shown. */
static char *shown_definition(const char *definition)
{
    g_autofree char *key = g_strndup(definition, strcspn(definition, "="));
    gboolean is_plain = g_regex_match_simple("^[^=]*=(true|false|\\d{1,12}[a-z]{0,3})\\z", definition,
                                             G_REGEX_RAW | G_REGEX_CASELESS, 0);
    gboolean names_secret =
        g_regex_match_simple("secret|token|pass|key|credential|\\.sas\\.", key, G_REGEX_RAW | G_REGEX_CASELESS, 0);

    if (!strchr(definition, '='))
        return g_strdup(HIDDEN);
    return is_plain && !names_secret ? g_strdup(definition) : g_strconcat(key, "=" HIDDEN, NULL);
}

void drv_request_note(json_t *options, const DrvOption *option, const char *value)
{
    const char *given = value ?: option->bare_value ?: "true";
    g_autofree char *shown = option->is_secret       ? g_strdup(HIDDEN)
                             : option->letter == 'D' ? shown_definition(given)
                                                     : drv_request_url(given);

    if (option->type != DRV_OPTION_LIST) {
        json_object_set_new(options, option->name, drv_json_text(shown));
        return;
    }
    if (!json_object_get(options, option->name))
        json_object_set_new(options, option->name, json_array());
    json_array_append_new(json_object_get(options, option->name), drv_json_text(shown));
}
