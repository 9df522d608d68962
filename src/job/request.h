/* job/request.h: the options that a job was given, as a report may show them. */
#pragma once
#include "base/option.h"
#include "base/text.h"

/* Adds one use of an option or an operand to an object, without what could be a secret. */
void drv_request_note(json_t *options, const DrvOption *option, const char *value);

/* A URL without a password, a token or parameters. */
char *drv_request_url(const char *text);
