/* What users type into lists and options: lines, globs and ACLs. */
#include "fuzz.h"

#include "base/lines.h"
#include "base/regex.h"
#include "base/text.h"
#include "storage/acl.h"
#include "storage/attributes.h"

static gboolean on_xattr(const char *name, GBytes *value, gpointer text, G_GNUC_UNUSED GError **error)
{
    drv_xattrs_append(text, name, g_bytes_get_data(value, NULL), g_bytes_get_size(value));
    return TRUE;
}

static gboolean on_line(const char *line, G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error)
{
    g_autofree char *quoted = drv_text_line(line), *back = drv_text_of_line(quoted);
    g_autoptr(GPtrArray) globs = strlen(line) < 40 ? drv_glob_expand_braces(line, NULL) : NULL;
    g_autoptr(GArray) acl = drv_acl_parse(line, TRUE, NULL);
    g_autoptr(GString) xattrs = g_string_new(NULL);

    g_assert(*line && !strpbrk(line, "\r\n") && g_str_equal(back, line));
    g_free(drv_text_of_line(line));
    for (guint i = 0; globs && i < MIN(globs->len, 4); i++) {
        g_free(drv_glob_translate(globs->pdata[i], NULL));
        g_free(drv_glob_literal(globs->pdata[i]));
    }
    g_free(acl ? drv_acl_format(acl) : NULL);
    drv_xattrs_each(line, on_xattr, xattrs, NULL);
    return TRUE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(DrvLines) lines = {.visit = on_line};

    if (drv_lines_feed(&lines, data, size / 2, NULL) && drv_lines_feed(&lines, data + size / 2, size - size / 2, NULL))
        drv_lines_finish(&lines, NULL);
    return 0;
}
