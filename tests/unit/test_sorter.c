/* The sorter, with so little memory that it must use its file. */
#include "support.h"
#include "trace/sorter.h"

enum { DEVICES = 5, READINGS = 60000 };

/* The counter column numbers the readings as they were added. */
static struct jk_sorter *filled_sorter(size_t capacity)
{
    struct jk_error err;
    struct jk_sorter *sorter = jk_sorter_new(capacity, &err);
    uint64_t seed = capacity;

    for (int i = 0; i < READINGS; i++) {
        int64_t time_ns = (int64_t)(random_share(&seed) * 3000);
        double order = i, share = random_share(&seed);
        struct jk_block block = {
            (size_t)(share * share * DEVICES), 1, &time_ns, NULL, &order, false
        };

        assert_int_equal(jk_sorter_add(sorter, &block, &err), 0);
    }
    return sorter;
}

static void check_pass(struct jk_sorter *sorter)
{
    double previous[DEVICES] = { -1, -1, -1, -1, -1 }, order_sum = 0;
    int64_t frontier_ns = JK_EARLIEST;
    size_t ended = 0;
    struct jk_batch batch;
    struct jk_error err;

    assert_int_equal(jk_sorter_rewind(sorter, &err), 0);
    while (jk_sorter_next(sorter, &batch, &err) > 0) {
        for (const struct jk_block *block = batch.blocks; block < batch.blocks + batch.count;
             block++) {
            for (size_t i = 0; i < block->count; i++) {
                double key = (double)block->time_ns[i] * READINGS + block->counter_j[i];

                assert_true(key > previous[block->device] && block->time_ns[i] >= frontier_ns);
                assert_true(isnan(block->power_w[i]));
                previous[block->device] = key;
                order_sum += block->counter_j[i];
            }
            ended += block->last;
        }
        frontier_ns = batch.frontier_ns;
    }
    assert_int_equal(ended, DEVICES);
    assert_near(order_sum, READINGS * (READINGS - 1.0) / 2, 0);
}

TEST(it_sorts_stably_and_loses_nothing_in_memory_or_on_disk)
{
    const size_t capacities[] = { 1 << 20, 5000, 257 };

    for (size_t i = 0; i < JK_COUNT(capacities); i++) {
        struct jk_sorter *sorter = filled_sorter(capacities[i]);

        check_pass(sorter);
        check_pass(sorter);
        jk_sorter_free(sorter);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_sorts_stably_and_loses_nothing_in_memory_or_on_disk),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
