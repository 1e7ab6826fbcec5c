// What the tables are written with.
#pragma once

#include "report/survey/overview.h"

// cells.c writes the cells of RFC 4180, without the commas.
// With an apostrophe in front, if a spreadsheet might take it for a formula, a number or a date.
void write_text_cell(FILE *stream, const char *text);

// csv.c: a row for each node, if the records are surveys, or else for each test.
void write_csv(FILE *stream, const Record *records, int count);

typedef enum { GOOD_HOSTS, BAD_HOSTS } HostList;

// hosts.c. It warns of the names that it leaves out.
void write_hosts(FILE *stream, SurveyNodes nodes, HostList list);
