#include "base/xml.h"

#include "base/error.h"

#include <expat.h>

#define MAX_DEPTH 32

typedef struct {
    XML_Parser parser;
    const char *root, *problem;
    DrvXml *xml;
    guint depth, open[MAX_DEPTH]; /* the indices of the elements we are in */
    GString *text;
} Scan;

static void refuse(Scan *self, const char *problem)
{
    self->problem = self->problem ?: problem;
    XML_StopParser(self->parser, XML_FALSE);
}

static void on_start(void *data, const char *name, const char **attributes)
{
    Scan *self = data;

    if (self->depth == 0 && !g_str_equal(name, self->root))
        refuse(self, "it is another kind of document");
    if (self->depth == MAX_DEPTH)
        refuse(self, "it is nested too deeply");
    if (self->problem)
        return;
    self->open[self->depth++] = self->xml->elements->len;
    DrvXmlElement element = {.name = g_string_chunk_insert(self->xml->strings, name)};
    if (attributes[0]) {
        g_string_printf(self->text, "%s=%s", attributes[0], attributes[1]);
        element.attribute = g_string_chunk_insert(self->xml->strings, self->text->str);
    }
    g_array_append_val(self->xml->elements, element);
    g_string_truncate(self->text, 0);
}

static void on_end(void *data, G_GNUC_UNUSED const char *name)
{
    Scan *self = data;

    if (self->problem)
        return;
    guint index = self->open[--self->depth];
    DrvXmlElement *element = &g_array_index(self->xml->elements, DrvXmlElement, index);
    element->text = g_string_chunk_insert(self->xml->strings, self->text->str);
    element->inside = self->xml->elements->len - index - 1;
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

DrvXml *drv_xml_parse(const void *xml, gsize length, const char *root, GError **error)
{
    g_autoptr(DrvXml) document =
        DRV_NEW(DrvXml, NULL, g_array_new(FALSE, FALSE, sizeof(DrvXmlElement)), g_string_chunk_new(4096));
    g_autoptr(GString) text = g_string_new(NULL);
    Scan self = {.parser = XML_ParserCreate(NULL), .root = root, .xml = document, .text = text};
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
    document->root = (DrvXmlElement *)(void *)document->elements->data;
    if (self.problem)
        drv_error_set(error, DRV_ERROR_MALFORMED, "the reply is not a whole %s: %s", root, self.problem);
    return self.problem ? NULL : g_steal_pointer(&document);
}

void drv_xml_free(DrvXml *self)
{
    g_array_unref(self->elements);
    g_string_chunk_free(self->strings);
    g_free(self);
}

const char *drv_xml_text(const DrvXmlElement *outer, const char *name)
{
    for (guint i = 1; i <= outer->inside; i++) {
        if (g_str_equal(outer[i].name, name))
            return outer[i].text;
    }
    return NULL;
}

const DrvXmlElement *drv_xml_next(const DrvXmlElement *parent, const DrvXmlElement *previous, const char *name)
{
    const DrvXmlElement *child = previous ? previous + previous->inside + 1 : parent + 1;

    while (child <= parent + parent->inside && !g_str_equal(child->name, name))
        child += child->inside + 1;
    return child <= parent + parent->inside ? child : NULL;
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
