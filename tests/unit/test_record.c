/* The record's writer and reader, without a sampler. */
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "formats/record/reader.h"
#include "formats/record/writer.h"
#include "support.h"
#include "trace/analysis.h"
#include "trace/summary.h"

enum { GPUS = 8, SECONDS = 600, RATE_HZ = 10 };

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void put_attempt(struct jk_record_writer *writer)
{
    json_t *devices = json_array();
    struct jk_device device;

    for (int gpu = 0; gpu < GPUS; gpu++) {
        jk_device_init(&device, "", JK_GPU);
        JK_FORMAT(device.id, "gpu%d", gpu);
        device.has_power = true;
        json_array_append_new(devices, jk_record_device_to_json(&device));
    }

    json_t *attempt = json_pack("{si sI so}", "format_version", JK_RECORD_VERSION, "start_unix_ns",
                                (json_int_t)1700000000 * JK_SECOND, "devices", devices);

    jk_record_put(writer, JK_ATTEMPT_DOCUMENT, attempt);
    json_decref(attempt);
}

/* The worst case for size: late in a week, with every digit of each reading at random. Returns the
 * energy. */
static double write_seconds(struct jk_record_writer *writer)
{
    double counters_j[GPUS], energy_j = 0;
    struct jk_text rows = { 0 };
    uint64_t seed = 7;
    char id[8];

    for (int i = 0; i < SECONDS * RATE_HZ * GPUS; i++) {
        int gpu = i % GPUS, tick = i / GPUS;
        double power_w = 300 + 400 * random_share(&seed);
        int64_t time_ns = 6 * JK_DAY + tick * (JK_SECOND / RATE_HZ) + gpu * JK_MILLISECOND +
                          (int64_t)(random_share(&seed) * 1e6);
        double values[JK_SAMPLE_VALUES] = { power_w, 0, NAN, NAN, NAN, NAN, NAN, NAN, NAN };

        counters_j[gpu] =
            tick ? counters_j[gpu] + power_w / RATE_HZ : 1e9 * (1 + random_share(&seed));
        energy_j += tick ? power_w / RATE_HZ : 0;
        values[1] = counters_j[gpu];
        for (int detail = 2; tick % RATE_HZ == 0 && detail < JK_SAMPLE_VALUES; detail++)
            values[detail] = floor(random_share(&seed) * (detail == 3 ? 80000 : 100));
        JK_FORMAT(id, "gpu%d", gpu);
        jk_record_add_row(&rows, time_ns, id, values);
        if ((i + 1) % (RATE_HZ * GPUS) == 0) {
            jk_record_append(writer, JK_JOB_SAMPLES, jk_text_span(&rows));
            assert_int_equal(jk_record_flush(writer, JK_MINUTE).err.status, JK_OK);
            jk_text_clear(&rows);
        }
    }
    jk_text_free(&rows);
    return energy_j;
}

TEST(a_week_of_eight_gpus_takes_under_a_gigabyte_and_reads_back)
{
    char folder[] = "/tmp/joulekit-test-XXXXXX", path[JK_PATH_MAX];
    struct jk_error err;
    struct stat status;

    assert_non_null(mkdtemp(folder));

    struct jk_record_writer *writer = jk_record_writer_open(folder, "node", &err);
    struct jk_trace *trace = jk_trace_new(&err);

    put_attempt(writer);

    double energy_j = write_seconds(writer);

    jk_record_writer_close(writer);
    JK_FORMAT(path, "%s/nodes/node/attempt-001/" JK_SAMPLES_FILE, folder);
    assert_int_equal(stat(path, &status), 0);
    assert_in_range(status.st_size * (7 * 86400 / SECONDS), 1e8, 1e9);
    assert_int_equal(jk_record_read(trace, folder, "", &err), 0);

    struct jk_pass *pass = jk_analyze(trace, JK_WHOLE_TRACE, NULL, NULL, &err);
    struct jk_summary *summary = jk_summary_new(pass, &err);

    assert_near(summary->total.counter_j, energy_j, 0.01);
    jk_summary_free(summary);
    jk_pass_free(pass);
    jk_trace_free(trace);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_week_of_eight_gpus_takes_under_a_gigabyte_and_reads_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
