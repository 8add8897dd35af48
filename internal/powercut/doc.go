// Package powercut simulates disk errors and power loss under a child process, for tests on Linux.
//
// A seccomp filter passes the writes and syncs of the child and its descendants to the test, which
// records what each sync made durable. It needs no privileges, and affects no other process or directory.
package powercut
