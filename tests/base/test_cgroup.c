/* The limits of control groups, read from a folder that stands for both /proc/self and the mounts. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/cgroup.h"
#include "base/numbers.h"
#include "support/folder.h"
#include "support/unit.h"

/* Makes the folders on the way, too. */
static void put(const char *folder, const char *name, const char *text)
{
    test_path path = test_join(folder, name);
    for (char *slash = strchr(path.text + strlen(folder), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path.text, 0700);
        *slash = '/';
    }
    test_write_text(folder, name, text);
}

/* The process is in `group` in every hierarchy, and each is mounted from `root` on. */
static void place(const char *folder, const char *root, const char *group)
{
    char text[2 * PATH_MAX];
    (void)snprintf(text, sizeof text,
                   "5:cpuset:/other\n4:memory:%s\n3:cpuacct,cpu:%s\n1:name=systemd:/\n0::%s\n", group, group,
                   group);
    put(folder, "cgroup", text);
    (void)snprintf(text, sizeof text,
                   "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
                   "a line of another kind - x\n"
                   "30 20 0:30 %s %s/cpuset rw - cgroup cgroup rw,cpuset\n"
                   "31 20 0:31 %s %s/cpu,cpuacct rw shared:9 master:2 - cgroup cgroup rw,cpu,cpuacct\n"
                   "32 20 0:32 %s %s/memory rw - cgroup cgroup rw,memory\n"
                   "33 20 0:33 %s %s/version\\0402 rw - cgroup2 cgroup2 rw,nsdelegate\n",
                   root, folder, root, folder, root, folder, root, folder);
    put(folder, "mountinfo", text);
}

static void put_quota(const char *folder, const char *group, const char *quota)
{
    put(folder, test_join(group, "cpu.cfs_quota_us").text, quota);
    put(folder, test_join(group, "cpu.cfs_period_us").text, "100000\n");
}

static void a_quota_gives_its_whole_cpus(void **state)
{
    const struct {
        const char *text;
        uint64_t cores;
    } cases[] = {{"150000 100000\n", 1},
                 {"20000 100000\n", 1},
                 {"200000 100000\n", 2},
                 {"145000 50000\n", 2},
                 {"max 100000\n", UINT64_MAX}};
    assert_int_equal(lw_cgroup_cores(*state), UINT64_MAX);
    place(*state, "/", "/");
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        put(*state, "version 2/cpu.max", cases[i].text);
        assert_int_equal(lw_cgroup_cores(*state), cases[i].cores);
    }
}

static void the_least_quota_on_the_way_up_counts(void **state)
{
    place(*state, "/", "/jobs/7");
    put_quota(*state, "cpu,cpuacct", "-1\n");
    put_quota(*state, "cpu,cpuacct/jobs/8", "100000\n");
    put_quota(*state, "cpuset/jobs/7", "100000\n");
    assert_int_equal(lw_cgroup_cores(*state), UINT64_MAX);
    put_quota(*state, "cpu,cpuacct/jobs/7", "650000\n");
    assert_int_equal(lw_cgroup_cores(*state), 6);
    put_quota(*state, "cpu,cpuacct/jobs", "400000\n");
    assert_int_equal(lw_cgroup_cores(*state), 4);
    put(*state, "version 2/jobs/cpu.max", "300000 100000\n");
    assert_int_equal(lw_cgroup_cores(*state), 3);
}

static void a_container_has_its_own_group_at_the_mount_point(void **state)
{
    put_quota(*state, "cpu,cpuacct", "400000\n");
    put_quota(*state, "cpu,cpuacct/inner", "200000\n");
    place(*state, "/docker/abc", "/docker/abc");
    assert_int_equal(lw_cgroup_cores(*state), 4);
    place(*state, "/docker/abc", "/docker/abc/inner");
    assert_int_equal(lw_cgroup_cores(*state), 2);
    place(*state, "/docker/abc", "/docker/abcd");
    assert_int_equal(lw_cgroup_cores(*state), UINT64_MAX);
    place(*state, "/", "/../outside");
    assert_int_equal(lw_cgroup_cores(*state), UINT64_MAX);
}

static void the_least_room_on_the_way_up_counts(void **state)
{
    place(*state, "/", "/jobs/7");
    assert_int_equal(lw_cgroup_memory(*state), UINT64_MAX);
    put(*state, "memory/jobs/7/memory.limit_in_bytes", "9000\n");
    put(*state, "memory/jobs/7/memory.stat", "total_cache 5000\ntotal_rss_huge 0\ntotal_rss 1000\n");
    assert_int_equal(lw_cgroup_memory(*state), 8000);
    put(*state, "memory/jobs/memory.limit_in_bytes", "10000\n");
    put(*state, "memory/jobs/memory.stat", "total_rss 3000\n");
    assert_int_equal(lw_cgroup_memory(*state), 7000);
    put(*state, "memory/memory.stat", "hierarchical_memory_limit 9500\ntotal_rss 3500\n");
    assert_int_equal(lw_cgroup_memory(*state), 6000);

    put(*state, "version 2/jobs/7/memory.max", "max\n");
    put(*state, "version 2/jobs/memory.max", "5000\n");
    put(*state, "version 2/jobs/memory.stat", "anon 1000\nfile 4000\n");
    assert_int_equal(lw_cgroup_memory(*state), 4000);
    put(*state, "version 2/jobs/memory.stat", "anon 6000\n");
    assert_int_equal(lw_cgroup_memory(*state), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_quota_gives_its_whole_cpus),
        test_in_folder(the_least_quota_on_the_way_up_counts),
        test_in_folder(a_container_has_its_own_group_at_the_mount_point),
        test_in_folder(the_least_room_on_the_way_up_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
