/* A failure's kind and its message for the user. */
#pragma once

/* The values are the command's exit statuses. */
enum jk_status {
    JK_OK = 0,
    JK_CHECK_FAILED = 1,
    JK_BAD_INPUT = 2,
    JK_UNAVAILABLE = 3,
};

struct jk_error {
    enum jk_status status;
    char message[1024];
};

#define JK_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* The arguments may refer to err->message, to wrap an earlier failure. */
void jk_error_set(struct jk_error *err, enum jk_status status, const char *format, ...)
    JK_PRINTF(3);

/* A macro, so that compilers and analysers can see that the value is -1. */
#define jk_fail(err, status, ...) (jk_error_set(err, status, __VA_ARGS__), -1)

#define jk_fail_memory(err)                                                                        \
    jk_fail(err, JK_UNAVAILABLE, "out of memory; free some or raise the process's limit")
