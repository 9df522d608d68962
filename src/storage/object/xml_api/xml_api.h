/* storage/object/xml_api/xml_api.h: the XML requests of S3, which OSS has too. Where one has a header x-amz-NAME, it is
 * sent under the provider's own prefix. */
#pragma once
#include "base/xml.h"
#include "storage/object/fault.h"
#include "storage/object/request.h"
#include "storage/object/xml_api/sigv4.h"

#define DRV_EXPIRY_HINT "get new temporary keys, then run the same command again"

/* The option of a bucket that is reached through an access point. */
#define DRV_OPTION_ACCESS_POINT_ARN "accesspoint.arn"

/* The `dialect` of a provider with this API. */
typedef struct {
    DrvSigV4 signature;
    const char *after_bare_name;   /* see drv_sigv4_query() */
    gboolean signs_bucket_in_path; /* wherever the URL has it */
    gboolean encodes_space_as_plus, encodes_page_token;
    guint page_size;      /* to ask for; 0: the store's default */
    const char *part_crc; /* its element in a list of parts */
    gboolean (*decode_part_crc)(const char *text, guint64 *crc);
    const DrvErrorMeaning *errors;          /* beside the common ones */
    const char *error_header, *code_header; /* for a HEAD: with the whole error in Base64, or with its code; or NULL */
} DrvXmlDialect;

extern const DrvObjectApi drv_xml_api;

char *drv_xml_api_host(const DrvBucket *bucket, const char *endpoint);
char *drv_xml_api_sign(const DrvBucket *bucket, const DrvObjectCall *call, const DrvSigner *signer, GPtrArray *headers);

/* A CRC32C as S3 writes it, and back. */
char *drv_xml_api_encode_crc(guint32 crc);
gboolean drv_xml_api_decode_crc(const char *text, guint64 *crc);

/* The rest is for the files of this folder, and for a store that has only some of these requests. */

#define DRV_DIALECT(bucket) ((const DrvXmlDialect *)(bucket)->provider->dialect)

/* Reads a reply's document. It is called again if the request is; see `parse` in DrvObjectCall. */
typedef gboolean (*DrvXmlRead)(const DrvBucket *bucket, const DrvXmlElement *root, gpointer data, GError **error);

/* A status of 200 without the root `root` is no success. `read` may be NULL. */
DrvHttpReply *drv_xml_api_send(DrvBucket *bucket, DrvObjectCall *call, const char *root, DrvXmlRead read, gpointer data,
                               GError **error);
gboolean drv_xml_api_do(DrvBucket *bucket, DrvObjectCall *call, const char *root, DrvXmlRead read, gpointer data,
                        GError **error);

/* Sends `call` as a copy from `source`. */
DrvXml *drv_xml_api_send_copy(DrvBucket *bucket, DrvObjectCall *call, const DrvBucket *from, const DrvEntry *source,
                              const char *root, GError **error);

/* Nanoseconds since 1970 from ISO 8601, or -1. */
gint64 drv_xml_api_parse_time(const char *text);

/* DRV_ERROR_MALFORMED unless the page is whole, says whether more follows, and holds only keys under `prefix`. */
gboolean drv_xml_api_read_page(const DrvBucket *bucket, const DrvXmlElement *root, const char *prefix,
                               DrvListPage *page, GError **error);

gboolean drv_xml_api_is_fault(const DrvBucket *bucket, const DrvHttpReply *reply, DrvFault *fault, GError **error);
gboolean drv_xml_api_list(DrvBucket *bucket, const DrvListQuery *query, DrvListPage *page, GError **error);
gboolean drv_xml_api_list_uploads(DrvBucket *bucket, const char *prefix, DrvUploadPage *page, GError **error);
char *drv_xml_api_start_upload(DrvBucket *bucket, DrvObjectCall *call, GError **error);
DrvObjectCall drv_xml_api_part_call(const DrvUpload *upload, guint index, guint32 crc);
char *drv_xml_api_copy_part(const DrvUpload *upload, guint index, const DrvBucket *from, const DrvEntry *source,
                            const char *range, guint32 *crc, GError **error);
GArray *drv_xml_api_list_parts(const DrvUpload *upload, GError **error);
DrvHttpReply *drv_xml_api_complete(const DrvUpload *upload, const DrvWriter *writer, const DrvUploadRow *parts,
                                   GError **error);
gboolean drv_xml_api_abort(const DrvUpload *upload, GError **error);
