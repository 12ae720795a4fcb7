/* Deciding on shuffles and epochs, from the state alone.
 *
 * The goal is a lineup of everyone who was wanted at some moment. Its epoch starts once there is a
 * shuffle for it and a full set of spares, and only then is the goal drawn anew, so joins that come
 * together share an epoch and none can starve another. Meanwhile a departure takes any spare that
 * covers the members who stay. */
#include "proto/roles/control/state.h"

/* Joins are gathered until none has come for a while, or the first has waited long enough. */
#define GATHER_QUIET (150 * MILLISECOND)
#define GATHER_MAX SECOND
#define SHUFFLES_AT_ONCE 2
#define SHUFFLE_WAIT MINUTE
/* An epoch that has had no pads for this long is replaced, in case a guard has forgotten it. */
#define TROUBLE_WAIT (3 * SECOND)

struct survey {
    size_t staying;     /* members of the running epoch who are still wanted */
    size_t in_goal;     /* wanted members whom the goal covers */
    bool settled;       /* the running epoch has all those, with the goal's sessions */
    bool newcomers;     /* the goal has some who are not in the running epoch */
    bool leavers;       /* some of the running epoch have asked to leave */
    bool departed;      /* or are gone without asking */
    size_t awaited;     /* how many have lost their link */
    uint64_t redraw_at; /* when the goal should be drawn anew, once it is settled */
};

static struct survey take_survey(const struct control *control, struct moment now)
{
    struct survey survey = {.settled = true, .redraw_at = NEVER};
    uint64_t first_join = NEVER, last_join = 0;
    EACH_MEMBER (control, member) {
        bool stays = member_keeps(member, &member->running, now);
        bool leaves = member->leaving && member->instance == member->running.instance;
        survey.staying += stays;
        survey.awaited += member->awaited_until != 0;
        if (member->running.taken && !stays && !member->awaited_until)
            *(leaves ? &survey.leavers : &survey.departed) = true;
        if (!member_wanted(member, now))
            continue;

        const struct member_session *session = member_session_in(control, member, control->goal);
        if (!session) {
            uint64_t since = MAX(member->joined_at, member->held_until);
            first_join = MIN(first_join, since);
            last_join = MAX(last_join, since);
            continue;
        }
        if (session != &member->sessions[0])
            survey.redraw_at = MIN(survey.redraw_at, member->renew_by);
        survey.in_goal++;
        survey.newcomers |= !stays;
        survey.settled &= stays && member->running.serial == session->serial &&
                          control->running->generation == control->goal->generation;
    }
    if (first_join != NEVER)
        survey.redraw_at =
            MIN(survey.redraw_at, MIN(last_join + GATHER_QUIET, first_join + GATHER_MAX));
    else if (control->goal && survey.in_goal < control->goal->count)
        survey.redraw_at = now.us;
    return survey;
}

static bool in_goal(const struct control *control, const struct member *member, struct moment now)
{
    return member_wanted(member, now) && member_session_in(control, member, control->goal);
}

static bool fits_goal(const struct control *control, const struct shuffle *shuffle,
                      struct moment now)
{
    if (shuffle->lineup == control->goal)
        return true;
    if (!control->goal || shuffle->lineup->generation != control->goal->generation)
        return false;
    EACH_MEMBER (control, member) {
        size_t place = member_place(control, member);
        if (in_goal(control, member, now) &&
            shuffle->lineup->serials[place] != control->goal->serials[place])
            return false;
    }
    return true;
}

static bool covers_staying(const struct control *control, const struct shuffle *shuffle,
                           struct moment now)
{
    EACH_MEMBER (control, member)
        if (member_keeps(member, &member->running, now) &&
            !member_session_in(control, member, shuffle->lineup))
            return false;
    return true;
}

struct stock {
    size_t fitting, fitting_ready, building;
    struct shuffle *for_goal, *for_staying; /* ready, or NULL */
};

/* Drops the shuffles that are of no more use, and counts the rest. */
static struct stock take_stock(struct control *control, const struct survey *survey,
                               struct moment now)
{
    struct stock stock = {0};
    size_t others = 0;
    for (size_t i = control->pool_count; i-- > 0;) {
        struct shuffle *shuffle = control->pool[i];
        bool fits = survey->in_goal && fits_goal(control, shuffle, now);
        bool spare = survey->staying && covers_staying(control, shuffle, now);
        bool late = !shuffle->ready && now.us >= shuffle->began + SHUFFLE_WAIT;
        if (late) {
            size_t guards = control->roster->guards.count;
            guards_failed(control,
                          shuffle->steps < guards ? shuffle->steps
                                                  : (size_t)__builtin_ctz(~shuffle->checked),
                          "it does not finish a shuffle", now);
        }
        if (late || (!fits && (!spare || survey->settled || ++others > SPARES_MAX))) {
            pool_drop(control, shuffle);
            continue;
        }
        stock.fitting += fits;
        stock.fitting_ready += fits && shuffle->ready;
        stock.building += !shuffle->ready;
        if (fits && shuffle->ready)
            stock.for_goal = shuffle;
        if (spare && shuffle->ready && (!fits || !others || !stock.for_staying))
            stock.for_staying = shuffle;
    }
    return stock;
}

static const char *cause_of(const struct control *control, const struct survey *survey, bool goal)
{
    const struct launch *running = control->running;
    if (!running || running->dead || !running->generation)
        return "start";
    if (running->complaint)
        return "complaint";
    if (survey->departed || survey->leavers)
        return survey->departed ? "departure" : "leave";
    if (running->roster != control->roster)
        return "roster";
    return !goal ? "rotation" : survey->newcomers ? "join" : "renewal";
}

static void launch(struct control *control, const struct survey *survey, struct shuffle *shuffle,
                   bool goal, struct moment now)
{
    EACH_MEMBER (control, member)
        member->pending.taken =
            goal ? in_goal(control, member, now) : member_keeps(member, &member->running, now);
    const struct launch *running = control->running;
    /* A newcomer has keys to work out, and is not yet known to answer. */
    bool hurried = running && !running->dead && (survey->departed || running->complaint) &&
                   !(goal && survey->newcomers);
    launch_begin(control, shuffle, cause_of(control, survey, goal), hurried, now);
}

static void stop_running(struct control *control)
{
    Pb__Empty stop = PB__EMPTY__INIT;
    if (control->running)
        SEND(control->host, control->dataplane, STOP, stop, &stop);
    launch_end_running(control);
}

static bool stalled(const struct control *control, const struct survey *survey)
{
    const struct launch *running = control->running;
    return !running || running->dead || running->complaint || survey->departed;
}

static uint64_t work_towards_goal(struct control *control, const struct survey *survey,
                                  struct moment now)
{
    const struct launch *running = control->running;
    bool must = running && (stalled(control, survey) || survey->leavers);
    bool rotate =
        running && (now.us >= control->rotate_at || running->summary.sequence < control->rotate_to);
    bool change = must || rotate || !survey->settled;
    control->needed_at = change ? MIN(control->needed_at, now.us) : NEVER;

    /* With no traffic to protect, the goal need not wait for its spares. */
    size_t spares = control->settings.spares;
    bool serving = running && !running->dead && survey->staying;
    struct stock stock = take_stock(control, survey, now);
    if (!survey->settled && stock.fitting_ready > (serving ? spares : 0))
        launch(control, survey, stock.for_goal, true, now);
    else if (stock.for_staying && (must || (rotate && stock.fitting_ready > spares)))
        launch(control, survey, stock.for_staying, false, now);
    if (control->pending)
        return now.us;

    if (now.us < control->retry_at)
        return control->retry_at;
    while (survey->in_goal && stock.fitting++ < spares + change &&
           stock.building++ < SHUFFLES_AT_ONCE && control->pool_count < POOL_MAX)
        pool_begin(control, now);
    return running && !rotate ? control->rotate_at : NEVER;
}

/* No epoch can be offered to a member without a link. While traffic stands still, a few such
 * members are not waited for long; when it is most of them, the fault is more likely ours. */
static uint64_t await_members(struct control *control, const struct survey *survey,
                              struct moment now)
{
    if (!stalled(control, survey) || 2 * survey->awaited >= survey->staying)
        return NEVER;
    uint64_t until = now.us + control->settings.timeout / 2;
    EACH_MEMBER (control, member)
        if (member->sessions[0].serial)
            member->awaited_until = MIN(member->awaited_until, until);
    return until;
}

static uint64_t plan(struct control *control, struct moment now)
{
    struct survey survey = take_survey(control, now);
    if (sanctions_first_guard(control, now) >= 0)
        launch_abandon(control);
    if (control->pending)
        return launch_tend(control, !stalled(control, &survey), now);
    if (!roster_in_force(control->roster, now.unix_s, NULL) ||
        sanctions_first_guard(control, now) >= 0) {
        stop_running(control);
        return NEVER;
    }
    if (control->running && !survey.staying && !survey.awaited) {
        stop_running(control);
        return now.us;
    }
    if (survey.awaited)
        return await_members(control, &survey, now);
    if (!control->dataplane_known || trial_holds_epochs(control) ||
        guards_first_missing(control) >= 0)
        return NEVER;
    if (control->running && control->trouble[0] && now.us >= control->trouble_since + TROUBLE_WAIT)
        control->running->dead = true;

    /* Members of the running epoch are never kept waiting for the company of newcomers. */
    bool outdated =
        control->goal ? control->goal->generation != control->generation : survey.staying > 0;
    if (outdated || (survey.settled && now.us >= survey.redraw_at)) {
        lineup_release(control->goal);
        control->goal = lineup_of_wanted(control, now);
        survey = take_survey(control, now);
    }
    uint64_t next = work_towards_goal(control, &survey, now);
    return survey.settled ? MIN(next, survey.redraw_at) : next;
}

uint64_t plan_tick(struct control *control, struct moment now)
{
    /* First, so that the data plane copies a complaint's tags before it leaves their epoch. */
    uint64_t trial_due = trial_tend(control, now);
    uint64_t members_due = members_tend(control, now), plan_due = plan(control, now);
    return MIN(trial_due, MIN(members_due, plan_due));
}
