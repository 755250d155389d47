/* A log's column of phases, as the trace's marks. */
#include "base/file.h"
#include "formats/log/log.h"
#include "support.h"
#include "trace/analysis.h"
#include "trace/marks.h"

#define HEADER "time_s,gpu_id,phase,power_w\n"

static void add_log(struct jk_trace *trace, const char *text)
{
    struct jk_read_options options = { 0 };
    struct jk_error err;
    int fd = jk_temporary_open(&err);

    assert_int_equal(jk_write_at(fd, text, strlen(text), 0), 0);
    assert_int_equal(jk_log_add_input(trace, jk_input_adopt(fd, "log", &err), "", &options, &err),
                     0);
}

/* Reads the logs twice over. `second` may be NULL. */
static struct jk_trace *analysed(const char *first, const char *second)
{
    struct jk_error err;
    struct jk_trace *trace = jk_trace_new(&err);

    add_log(trace, first);
    if (second)
        add_log(trace, second);
    for (int i = 0; i < 2; i++) {
        struct jk_pass *pass = jk_analyze(trace, JK_WHOLE_TRACE, NULL, NULL, &err);

        assert_non_null(pass);
        jk_pass_free(pass);
    }
    return trace;
}

static void check_marks(struct jk_trace *trace, const char *expected)
{
    struct jk_text text = { 0 };

    for (size_t i = 0; i < trace->mark_count; i++)
        jk_text_printf(&text, "%s@%g ",
                       json_string_value(json_array_get(trace->phases, trace->marks[i].phase)),
                       jk_seconds(trace->marks[i].time_ns));
    assert_string_equal(jk_text_string(&text), expected);
    jk_text_free(&text);
    jk_trace_free(trace);
}

static bool warned(const struct jk_trace *trace, const char *words)
{
    for (size_t i = 0; i < json_array_size(trace->warnings); i++)
        if (strstr(json_string_value(json_array_get(trace->warnings, i)), words))
            return true;
    return false;
}

TEST(each_change_is_marked_once)
{
    struct jk_trace *trace =
        analysed(HEADER "0,0,load,5\n1,0,load,5\n2,0,train,5\n3,0,,5\n4,0,load,5\n", NULL);

    assert_int_equal(json_array_size(trace->phases), 3);
    check_marks(trace, "load@0 train@2 @3 load@4 ");
}

TEST(rows_grouped_by_device_repeat_nothing)
{
    check_marks(analysed(HEADER "0,0,a,5\n1,0,b,5\n0,1,a,5\n1,1,b,5\n", NULL), "a@0 b@1 ");
}

TEST(one_log_gives_the_phases)
{
    check_marks(analysed(HEADER "0,0,a,5\n2,0,b,5\n", HEADER "1,0,x,5\n3,0,y,5\n"), "a@0 b@2 ");
}

TEST(late_row_in_its_own_phase_is_harmless)
{
    check_marks(analysed(HEADER "0,0,a,5\n2,0,a,5\n1,0,a,5\n3,0,b,5\n", NULL), "a@0 b@3 ");
}

TEST(phases_out_of_order_are_left_out)
{
    struct jk_trace *trace = analysed(HEADER "3,0,b,5\n2,0,b,5\n1,0,a,5\n0,0,a,5\n", NULL);

    assert_true(warned(trace, "the phases are left out"));
    check_marks(trace, "");
}

TEST(phases_are_bounded)
{
    struct jk_text log = { 0 };

    jk_text_add(&log, HEADER);
    for (int i = 0; i < 2 * JK_MOST_PHASES; i++)
        jk_text_printf(&log, "%d,0,step%d,5\n", i, i);

    struct jk_trace *trace = analysed(jk_text_string(&log), NULL);

    assert_int_equal(trace->mark_count, JK_MOST_PHASES + 1);
    assert_string_equal(jk_marks_phase_at(trace, JK_LATEST), "");
    assert_true(warned(trace, "the phases stop at the limit"));
    jk_trace_free(trace);
    jk_text_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_change_is_marked_once),
        cmocka_unit_test(rows_grouped_by_device_repeat_nothing),
        cmocka_unit_test(one_log_gives_the_phases),
        cmocka_unit_test(late_row_in_its_own_phase_is_harmless),
        cmocka_unit_test(phases_out_of_order_are_left_out),
        cmocka_unit_test(phases_are_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
