#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void jk_error_set(struct jk_error *err, enum jk_status status, const char *format, ...)
{
    char message[sizeof(err->message)] = "";
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    memcpy(err->message, message, sizeof(message));
    err->status = status;
}
