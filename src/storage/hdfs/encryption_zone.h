/* storage/hdfs/encryption_zone.h: the files of encryption zones. HDFS stores and sums ciphertext; the client holds the
 * key. */
#pragma once
#include "hadoop/security/cipher.h"
#include "storage/hdfs/private.h"

typedef struct DrvFileKey DrvFileKey; /* may be shared between threads */

/* Has the KMS decrypt the key in what the NameNode says of a file's encryption. */
DrvFileKey *drv_file_key_new(DrvHdfs *hdfs, ProtobufCBinaryData description, GError **error);
void drv_file_key_free(DrvFileKey *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DrvFileKey, drv_file_key_free)

DrvCipher *drv_file_key_cipher(const DrvFileKey *self, guint64 offset, GError **error);

/* The cluster's key server: the one that its NameNode names, or else the configuration's. */
DrvKms *drv_hdfs_need_kms(DrvHdfs *self, GError **error);
