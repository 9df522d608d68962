#include "base/xml.h"

#include "base/error.h"

#include <expat.h>

#define MAX_DEPTH 32

typedef struct {
    XML_Parser parser;
    const char *root, *problem;
    DrvXmlVisit visit;
    gpointer data;
    GPtrArray *open; /* the names of the elements we are in */
    GString *text;
} Scan;

static void refuse(Scan *self, const char *problem)
{
    self->problem = self->problem ?: problem;
    XML_StopParser(self->parser, XML_FALSE);
}

static void on_start(void *data, const char *name, G_GNUC_UNUSED const char **attributes)
{
    Scan *self = data;

    if (self->open->len == 0 && !g_str_equal(name, self->root))
        refuse(self, "it is another kind of document");
    if (self->open->len == MAX_DEPTH)
        refuse(self, "it is nested too deeply");
    g_ptr_array_add(self->open, g_strdup(name));
    g_string_truncate(self->text, 0);
}

static void on_end(void *data, const char *name)
{
    Scan *self = data;

    g_ptr_array_remove_index(self->open, self->open->len - 1);
    if (self->open->len > 0 && !self->problem)
        self->visit(self->open->pdata[self->open->len - 1], name, self->text->str, self->data);
    g_string_truncate(self->text, 0);
}

static void on_text(void *data, const char *text, int length)
{
    g_string_append_len(((Scan *)data)->text, text, length);
}

static void on_doctype(void *data, G_GNUC_UNUSED const char *name, G_GNUC_UNUSED const char *system_id,
                       G_GNUC_UNUSED const char *public_id, G_GNUC_UNUSED int has_subset)
{
    refuse(data, "it has a DOCTYPE");
}

gboolean drv_xml_scan(const void *xml, gsize length, const char *root, DrvXmlVisit visit, gpointer data, GError **error)
{
    g_autoptr(GPtrArray) open = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) text = g_string_new(NULL);
    Scan self = {
        .parser = XML_ParserCreate(NULL), .root = root, .visit = visit, .data = data, .open = open, .text = text};
    const char *start = xml;

    /* A slow reply is kept alive with blanks, which may come before the declaration. */
    for (; length > 0 && g_ascii_isspace(*start); length--)
        start++;
    XML_SetUserData(self.parser, &self);
    XML_SetElementHandler(self.parser, on_start, on_end);
    XML_SetCharacterDataHandler(self.parser, on_text);
    XML_SetStartDoctypeDeclHandler(self.parser, on_doctype);
    if (XML_Parse(self.parser, start, (int)MIN(length, G_MAXINT), XML_TRUE) != XML_STATUS_OK && !self.problem)
        self.problem = XML_ErrorString(XML_GetErrorCode(self.parser));
    XML_ParserFree(self.parser);
    return !self.problem || drv_fail(error, DRV_ERROR_MALFORMED, "the reply is not a whole %s: %s", root, self.problem);
}

static void keep_field(G_GNUC_UNUSED const char *parent, const char *name, const char *text, gpointer fields)
{
    g_hash_table_replace(fields, g_strdup(name), g_strdup(text));
}

GHashTable *drv_xml_fields(const void *xml, gsize length, const char *root, GError **error)
{
    g_autoptr(GHashTable) fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    return drv_xml_scan(xml, length, root, keep_field, fields, error) ? g_steal_pointer(&fields) : NULL;
}

void drv_xml_append(GString *xml, const char *name, const char *text)
{
    g_string_append_printf(xml, "<%s>", name);
    for (const char *c = text; *c; c++) {
        if ((guchar)*c < ' ' || strchr("<>&\"'", *c))
            g_string_append_printf(xml, "&#%d;", *c);
        else
            g_string_append_c(xml, *c);
    }
    g_string_append_printf(xml, "</%s>", name);
}
