// hetlin survey: each node alone, and then the links.
#include "commands.h"

ExitStatus command_survey(Surveyor *surveyor, Repeat repeat) {
    Error why = {0};
    const ExitStatus status =
        surveyor_open(surveyor, repeat, &why) ? run_rounds(surveyor) : reject(surveyor->job, &why);
    survey_close(&surveyor->survey);
    return status;
}
