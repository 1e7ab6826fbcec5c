// A process grid's rows and columns.
#include "communicator.h"

static Group split(Group whole, int colour, int key) {
    Job *job = whole.communicator->job;
    MPI_Comm part;
    CHECK_MPI(job, MPI_Comm_split(whole.communicator->comm, colour, key, &part));
    return group_adopt(job, part);
}

Grid grid_open(Job *job, bool member, GridPosition position) {
    Grid grid = {.position = {position.p, position.q, position.row, position.column, NULL, NULL},
                 .member = member};
    grid.all = split(job->all, grid.member, job->all.rank);
    if (grid.member) {
        grid.row = split(grid.all, grid.position.row, grid.position.column);
        grid.column = split(grid.all, grid.position.column, grid.position.row);
        grid.network = network_open(&grid);
    }
    return grid;
}

void grid_close(Grid *grid) {
    if (grid->member) {
        grid->network->device.close(&grid->network->device);
        group_close(&grid->row);
        group_close(&grid->column);
    }
    group_close(&grid->all);
    *grid = (Grid){0};
}
