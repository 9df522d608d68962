/* hive/client/thrift_private.h: what Thrift's values and their binary protocol share. */
#pragma once
#include "hive/client/thrift.h"

static inline gboolean drv_thrift_is_container(int type)
{
    return type >= DRV_THRIFT_STRUCT && type <= DRV_THRIFT_LIST;
}

/* 0 for what is not a number. */
static inline gsize drv_thrift_width(int type)
{
    static const guint8 widths[] = {[DRV_THRIFT_BOOL] = 1, [DRV_THRIFT_BYTE] = 1, [DRV_THRIFT_DOUBLE] = 8,
                                    [DRV_THRIFT_I16] = 2,  [DRV_THRIFT_I32] = 4,  [DRV_THRIFT_I64] = 8};

    return (gsize)type < sizeof widths ? widths[type] : 0;
}

/* An empty value, with room for `length` bytes of text. */
DrvThrift *drv_thrift_new_blank(int type, guint32 length);
