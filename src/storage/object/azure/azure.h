/* storage/object/azure/azure.h: Azure Blob Storage, and ADLS Gen2, which is the same with a hierarchical namespace.
 *
 * All goes through the Blob API, which publishes a file in one step. Only renames and ACLs need the DFS API.
 * Its keys are a shared key (`id` is the account), a SAS (a `secret` alone), or a bearer token. */
#pragma once
#include "storage/object/request.h"

#define DRV_AZURE_DIRECTORY_NOTE "hdi_isfolder"

/* Options. */
#define DRV_AZURE_OPTION_HOST "typed.host" /* as in the URL, and so in Hadoop's keys */
#define DRV_AZURE_OPTION_DFS_HOST "dfs.host"
#define DRV_AZURE_OPTION_CURE "cure" /* for credentials that are refused */

extern const DrvObjectProvider drv_azure_provider;

/* settings.c */

gboolean drv_azure_configure(DrvBucket *self, const char *authority, GError **error);
void drv_azure_share(const DrvBucket *self, const DrvKeys *keys, DrvConf *conf);

/* fs.azure.NAME for this container, for its account, or for all. */
const char *drv_azure_setting(const DrvBucket *self, const char *name);

/* A field of AZURE_STORAGE_CONNECTION_STRING, or NULL. One that names another account has none. */
char *drv_azure_connection_field(const DrvBucket *self, const char *name);

/* credentials.c. Only a host that `is_trusted` gets the token of an identity that no Hadoop key has asked for. */

gboolean drv_azure_choose_credentials(DrvBucket *self, gboolean is_trusted, GError **error);
void drv_azure_share_credentials(const DrvBucket *self, const DrvKeys *keys, DrvConf *conf);

/* shared_key.c */

/* Adds the signature to `headers`, whose names are in lower case. `path` is encoded. */
void drv_azure_sign_with_key(const DrvKeys *keys, const DrvObjectCall *call, const char *path, GPtrArray *headers);

/* listing.c */

gboolean drv_azure_list(DrvBucket *bucket, const DrvListQuery *query, DrvListPage *page, GError **error);

/* DRV_ERROR_MALFORMED unless the page is whole, and holds only keys under `prefix`. */
gboolean drv_azure_read_page(const GString *body, const char *prefix, DrvListPage *page, GError **error);

/* blocks.c */

char *drv_azure_start_upload(DrvBucket *bucket, DrvObjectCall *call, GError **error);
DrvObjectCall drv_azure_part_call(const DrvUpload *upload, guint index, guint32 crc);
GArray *drv_azure_list_parts(const DrvUpload *upload, GError **error);
DrvHttpReply *drv_azure_complete(const DrvUpload *upload, const DrvWriter *writer, const DrvUploadRow *parts,
                                 GError **error);
gboolean drv_azure_abort(const DrvUpload *upload, GError **error);

/* The Blob client of hadoop-azure 3.4.2 gives a blob the MD5 of its request to commit the blocks, not of its bytes. */
gboolean drv_azure_is_md5_of_block_list(DrvBucket *bucket, const char *path, const DrvStoredChecksum *checksum);

/* The parts of that upload in a list of blocks; none if it was aborted. */
GArray *drv_azure_read_blocks(const GString *body, const char *upload_id, GError **error);

/* namespace.c */

gboolean drv_azure_has_namespace(DrvBucket *bucket);
gboolean drv_azure_rename(DrvBucket *bucket, const char *from, const char *to, gboolean replaces, GError **error);

/* access_control.c */

DrvAttributes *drv_azure_get_access(DrvBucket *bucket, const char *path, GError **error);
DrvAttributes *drv_azure_read_access(const DrvHttpReply *reply, GError **error);
gboolean drv_azure_set_access(DrvBucket *bucket, const char *path, const DrvAttributes *wanted, GError **error);
gboolean drv_azure_edit_acl(DrvBucket *bucket, const char *path, DrvAclEdit edit, const GArray *entries,
                            GError **error);

/* provider.c: the encoded path of a blob, or with "" of the container. */
char *drv_azure_path(const DrvBucket *bucket, const char *key);
