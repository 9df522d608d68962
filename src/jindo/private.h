/* jindo/private.h: what the parts of one Jindo job share. */
#pragma once
#include "base/regex.h"
#include "jindo/jindo.h"
#include "jindo/manifest.h"
#include "storage/location/stores.h"

typedef struct {
    const DrvJindoOptions *options;
    DrvCopySpec spec;
    DrvStores *stores;
    DrvBulk *bulk; /* while it is being supplied */

    DrvRegex *pattern, *group_by;
    GPtrArray *filters, *prefixes; /* of DrvRegex, and of paths under the source */
    DrvEntry *previous;            /* the manifest, if there is one */
    char *listed_directory;        /* its srcDir, when it is copied from */
    gboolean takes_base_names;     /* that is the destination, so the files come from --src */

    DrvManifest *manifest; /* of the copies or, in a comparison, of the sources that differ */
    gboolean is_listed;    /* the destination has its manifest */
    gint64 idle;           /* after which an upload is nobody's */
    _Atomic guint64 files[DRV_COMPARED + 1], compared[DRV_OTHER_CHECKSUM + 1], bytes_planned, checksum_failures;
} DrvJindo;

/* Reads the patterns and the lists, and opens the source. The destination must be open. */
gboolean drv_jindo_prepare_sources(DrvJindo *self, GError **error);

/* The bulk job's hooks of the same names. */
gboolean drv_jindo_supply(DrvBulk *bulk, gpointer jindo, GError **error);
gboolean drv_jindo_select(const DrvEntry *entry, gboolean *is_taken, char **group, gpointer jindo, GError **error);

/* The copy job's hook of that name: a path that the options leave out of the source is not deleted either. */
gboolean drv_jindo_protects(const char *path, gpointer jindo);
