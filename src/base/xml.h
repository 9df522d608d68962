/* base/xml.h: the shallow XML that web services answer with. */
#pragma once
#include <glib.h>

typedef struct {
    const char *name, *text;
    guint inside;          /* so many of the elements after it lie in it */
    const char *attribute; /* its first, as NAME=VALUE; or NULL */
} DrvXmlElement;

typedef struct {
    const DrvXmlElement *root;
    GArray *elements; /* in the document's order */
    GStringChunk *strings;
} DrvXml;

/* DRV_ERROR_MALFORMED unless the whole document is well formed, has no DOCTYPE, and has the root `root`. */
DrvXml *drv_xml_parse(const void *xml, gsize length, const char *root, GError **error);
void drv_xml_free(DrvXml *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvXml, drv_xml_free)

/* The text of the first element of that name anywhere in `outer`, or NULL. */
const char *drv_xml_text(const DrvXmlElement *outer, const char *name);

/* The next child of that name after `previous`, which is NULL at the start; or NULL. */
const DrvXmlElement *drv_xml_next(const DrvXmlElement *parent, const DrvXmlElement *previous, const char *name);

/* Appends <name>text</name>, with the text escaped. */
void drv_xml_append(GString *xml, const char *name, const char *text);
