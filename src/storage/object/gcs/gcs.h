/* storage/object/gcs/gcs.h: Google Cloud Storage. It has two APIs, and each request goes to the one that serves best.
 *
 * JSON: listings, which have CRC32Cs; uploads in one request; copies.
 * XML: reads, whose replies have the metadata; deletes; uploads in parts, which leave no objects behind. */
#pragma once
#include "storage/object/xml_api/xml_api.h"

#define DRV_GCS_METADATA_PREFIX "x-goog-meta-"
#define DRV_GCS_CLASS_HEADER "x-goog-storage-class"
#define DRV_GCS_HASH_HEADER "x-goog-hash"
#define DRV_GCS_GENERATION_HEADER "x-goog-generation"
#define DRV_GCS_CONDITION_HEADER "x-goog-if-generation-match"
#define DRV_GCS_NO_BUCKET_HINT "check the bucket's name; drover creates no buckets"

/* The project that pays for the requests, if the bucket asks for one. */
#define DRV_GCS_OPTION_PAYER "payer"

extern const DrvObjectProvider drv_gcs_provider;

gboolean drv_gcs_configure(DrvBucket *self, const char *authority, GError **error);

/* A setting under fs.gs., or under google.cloud. as older connectors have it. */
const char *drv_gcs_setting(const DrvBucket *self, const char *name);

/* credentials.c. An emulator needs none. */
gboolean drv_gcs_choose_credentials(DrvBucket *self, gboolean is_emulator, GError **error);
void drv_gcs_share_credentials(const DrvBucket *self, const DrvKeys *keys, DrvConf *conf);

/* json_api.c */
DrvHttpReply *drv_gcs_put(DrvBucket *bucket, DrvObjectCall *call, GError **error);
gboolean drv_gcs_list(DrvBucket *bucket, const DrvListQuery *query, DrvListPage *page, GError **error);
gboolean drv_gcs_copy(DrvBucket *bucket, const DrvBucket *from, const DrvEntry *source, const DrvWriteSpec *spec,
                      gint64 *crc, GError **error);

/* DRV_ERROR_MALFORMED unless the page is whole, and holds only keys under the query's prefix. */
gboolean drv_gcs_read_page(const GString *body, const DrvListQuery *query, DrvListPage *page, GError **error);
