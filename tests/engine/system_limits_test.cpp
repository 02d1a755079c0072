#include <dren/engine/system_limits.h>

#include "support/files.h"

namespace dren::testing {
namespace {

TEST(ControlGroups, GiveTheLeastLimitBetweenTheProcessAndTheRoot) {
  const TemporaryFolder root;
  EXPECT_FALSE(control_group_memory(root.path()) || control_group_cores(root.path()));
  root.write("proc/self/cgroup", "0::/system.slice/job 7/step:0\n");
  root.write("sys/fs/cgroup/system.slice/memory.max", "9000\n");
  root.write("sys/fs/cgroup/system.slice/job 7/memory.max", "4000\n");
  root.write("sys/fs/cgroup/system.slice/job 7/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/system.slice/job 7/step:0/memory.max", "max\n");
  root.write("sys/fs/cgroup/system.slice/job 7/step:0/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/system.slice/job 8/memory.max", "1\n");
  EXPECT_EQ(control_group_memory(root.path()), 4000);
  EXPECT_EQ(control_group_cores(root.path()), 3);
}

TEST(ControlGroups, OfVersionOneHaveATreeForEachController) {
  const TemporaryFolder root;
  // A container may be told its group's full name, and yet see that group as the root.
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:memory:/slurm/job_7\n2:cpu,cpuacct:/docker/abc\n0::/\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(control_group_memory(root.path()), 5000);
  EXPECT_FALSE(control_group_cores(root.path()));
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(control_group_cores(root.path()), 2);
}

}  // namespace
}  // namespace dren::testing
