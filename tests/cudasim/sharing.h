// Device memory that several processes use. It lies in a file in memory, behind a ledger of the
// owner's writes and the others' reads, against which each new access is checked.
#pragma once

#include "mpi_link.h"
#include "tasks.h"

// What a cudaIpcMemHandle_t holds.
typedef struct {
    pid_t owner;
    int file, device;
    int64_t serial, bytes; // the serial counts the owner's shared allocations from 1
} SharedName;

typedef struct Ledger Ledger;

struct SharedMemory {
    SharedName name;
    Ledger *ledger;
    int opens; // by this process, so 0 in the owner
};

// Moves an allocation's contents to where other processes can map them.
void share_region(Region *region, int device);
// For cudaFree. It aborts unless every other process is known to have closed its mapping.
void stop_sharing(Region *region);
// Returns NULL if the owner has ended or is out of reach, and aborts if it has freed the memory.
Region *attach_region(SharedName name);
void detach_region(Region *region);
// This process's mapping of that memory, or NULL.
Region *attached_region(SharedName name);

// Checks the task's accesses from `first` on against other processes', and enters them in the
// ledgers. The call as the task is submitted fixes what it is ordered after.
void enter_shared_accesses(GpuTask *task, int64_t first);
// The host has seen the task finish.
void finish_shared_accesses(const GpuTask *task);
