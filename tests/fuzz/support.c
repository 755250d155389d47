#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/log/log.h"
#include "fuzz.h"
#include "trace/analysis.h"
#include "trace/summary.h"

const char *fuzz_file(const uint8_t *data, size_t size)
{
    static char path[64];
    static int fd = -1;

    if (fd < 0)
        fd = memfd_create("input", 0);
    if (fd < 0 || ftruncate(fd, 0) < 0 || jk_write_at(fd, data, size, 0) < 0)
        abort();
    JK_FORMAT(path, "/proc/self/fd/%d", fd);
    return path;
}

static bool marks_are_sound(const struct jk_trace *trace)
{
    for (size_t i = 0; i < trace->mark_count; i++)
        if (trace->marks[i].phase >= json_array_size(trace->phases) ||
            (i && trace->marks[i].time_ns < trace->marks[i - 1].time_ns))
            return false;
    return true;
}

void fuzz_analyze(struct jk_trace *trace)
{
    struct jk_error err = { 0 };
    struct jk_pass *pass = jk_analyze(trace, JK_WHOLE_TRACE, NULL, NULL, &err);
    struct jk_summary *summary = pass ? jk_summary_new(pass, &err) : NULL;

    if (summary ? summary->duration_ns < 0 || !marks_are_sound(trace) : !err.message[0])
        abort();
    jk_summary_free(summary);
    jk_pass_free(pass);
    jk_trace_free(trace);
}

void fuzz_log(const char *path, const struct jk_read_options *options)
{
    struct jk_error err;
    struct jk_trace *trace = jk_trace_new(&err);

    if (!trace || jk_log_add(trace, path, "", options, &err) < 0)
        abort();
    fuzz_analyze(trace);
}
