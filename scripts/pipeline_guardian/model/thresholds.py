"""Every threshold that the settings cannot change, with its reason. Each has a test on either side of it."""

from pipeline_guardian.model.times import DAY, HOUR, MINUTE

# --- Deadlines

# Data that will be lost sooner than this may not last a weekend, which makes a finding critical.
URGENT = 48 * HOUR
# A resource monitor that has used this share of its limit has a day or two of a month left.
NEARLY_USED = 0.95
# Snowflake keeps a paused pipe's events this long.
PAUSED_PIPE_KEEPS_EVENTS = 14 * DAY
# ALTER PIPE ... REFRESH reaches back this far.
PIPE_REFRESH_REACH = 7 * DAY
# With the default extension of 14 days, a stream this far from staleness was advanced within the last day.
JUST_ADVANCED = 13 * DAY

# --- What is live, and what is dormant

# A fault that has lasted a working week is not news. A week of history can show that much.
SETTLED = 5 * DAY
# Fewer failures than this may be a job that seldom runs, and that somebody is about to miss.
FAILURES_TO_BE_A_HABIT = 3
# A job can be off for a holiday or a release freeze. Past this, its streams have gone stale and nobody has minded.
LEFT_OFF = 14 * DAY
# Readers who stay away this long have missed even a weekly report.
UNREAD_TOO_LONG = 8 * DAY
# Those who read it every day are not away for longer than this, besides a weekend.
LONG_WEEKEND = 2.5 * DAY
# A clone of a large database makes its objects over this long.
ONE_CLONE = 3 * HOUR
# Reads that go back this far include those of a weekly report.
READS_OF_A_WEEK = 6.5 * DAY
# Reads of fewer objects than this may be one person looking into the fault.
READ_OBJECTS_TO_KNOW_READERS = 3
# A query history that is shorter than a weekend can miss every reader.
READS_WATCHED_FOR = 60 * HOUR
# With fewer jobs at work than this, the evidence was picked to ask about the one that is not.
WORKING_JOBS_TO_BE_AN_ACCOUNT = 3
# A file that is sent again may have lost its bad rows, but keeps this share.
RESENT_SHARE = 0.99
# Two files with unlike names are taken for one only if an equal row count is this unlikely by chance.
ODDS_AGAINST_AN_EQUAL_COUNT = 100
# A file with this share of the rows of a usual one may be a marker or a manifest.
TINY_FILE = 0.05

# --- Tasks

# A run is stuck once it has lasted this many times its longest success,
STUCK_FACTOR = 3
# and this much longer than it, since a short task often triples on a cold or busy warehouse.
STUCK_MARGIN = 15 * MINUTE
# A run that is due may queue this long before the history shows it.
START_GRACE = 2 * MINUTE
# One or two cancelled runs are an operator at work. This many in a row are a fault.
CANCELLED_RUNS = 3
# A triggered task is given at least this long to start, as it may be waiting for its own last run.
SHORTEST_TRIGGER = 10 * MINUTE
# USER_TASK_MINIMUM_TRIGGER_INTERVAL_IN_SECONDS can hold a triggered task back for this long, and SHOW TASKS omits it.
LONGEST_TRIGGER = 12 * HOUR
# A task with a WHEN on a stream logs a health check about every 12 idle hours.
HEALTH_CHECK = 13 * HOUR
# Snowflake suspends at once. A suspension this long after the last failure was somebody's choice.
SUSPENDED_BY_ITS_FAILURES = HOUR
# After this many runs with no overlap, the overlap is history.
CLEAN_RUNS_AFTER_OVERLAP = 3
# An overrun older than this many runs says nothing about the graph as it is now.
RUNS_JUDGED_FOR_OVERRUN = 5
# The history's times come from several machines, which can differ by this many seconds.
CLOCK_SLACK = 1.0
# One failure after a deployment may be chance.
FAILURES_TO_BE_BORN_BROKEN = 2
# A first failure this soon after the first tick is the first run, even if the history starts later.
FIRST_RUN_WITHIN = HOUR

# --- Dynamic tables

# The cause of a lag is looked for in this many refreshes, as older ones no longer add to it.
REFRESHES_JUDGED_FOR_LAG = 3
# Data ages through one refresh and the wait for the next, so a refresh may take this share of the target.
SLOW_REFRESH_SHARE = 0.5
# A slow refresh is the warehouse's fault once it queued for this share of the time that it ran.
QUEUED_SHARE = 0.5
# Inputs that are somewhat slower than a target are common. At this many times, the target misleads.
FAR_SLOWER_INPUT = 10
# A DOWNSTREAM table that is younger than this may have a daily consumer that the evidence does not show.
UNREFRESHED_FOR = DAY
# One rebuild follows any deployment. This many are a habit.
REBUILDS = 2
# The habit has ended after this many of its longest intervals,
REBUILDS_OVER_FACTOR = 3
# and at least this long, since a nightly job may be the cause.
REBUILDS_OVER_AFTER = DAY

# --- Pipes

# Files that load within this many seconds of each other are one delivery.
SAME_DELIVERY = 30.0
# One interval between deliveries is no rhythm.
FEWEST_GAPS = 2
# Older loads are known only by the hour, which shows no pause shorter than this.
SHORTEST_OLD_PAUSE = 2 * HOUR
# A silence is unusual past this many usual intervals, which allows for two missed deliveries,
SILENCE_OVER_USUAL = 3
# past this many times the longest pause seen,
SILENCE_OVER_LONGEST = 1.5
# and past this, since a busy producer can pause for a deployment.
SHORTEST_SILENCE = 30 * MINUTE
# With no rhythm to go by: a pipe whose channel is active, or which has never loaded, gets this long,
SILENCE_WITH_A_SIGN = HOUR
# and any other this long, since it may be daily.
SILENCE_WITH_NO_RHYTHM = DAY
# A pipe is uneven if its longest pause is this many times its shortest. It then sets new records by chance:
UNEVEN = 1.5
# up to this many times its longest pause,
CHANCE_OVER_LONGEST = 2
# or this many times its usual one.
CHANCE_OVER_USUAL = 6
# A pipe that may pause for longer than this can be judged by its hourly totals,
LONG_PAUSE = 3 * HOUR
# once its loads span this long and so show what each hour of a day brings.
DAYS_OF_LOADS = 4 * DAY
# A rest of this length may be a night, and work for this long may be a shift.
NIGHT = 6 * HOUR
# Work for longer than this is not office hours.
WORKING_DAY = 14 * HOUR
# Loads that lasted under this share of the silence since were one burst, which may come daily.
BURST_SHARE = 1 / 8
# An event in the later part of a pipe's silence shows that the channel works. An earlier one may be its last.
LATER_PART_OF_A_SILENCE = 0.5
# A forwarded event that has loaded nothing after this long never will.
FORWARDED_AND_NOT_LOADED = HOUR
# A pipe that was created this soon after its table, or a task resumed this soon after its creation, came with it.
ONE_DEPLOYMENT = HOUR

# --- Failure rates

# A rate over fewer runs than this, before or after a shift, is noise.
FEWEST_RUNS_FOR_A_RATE = 20
# So is one from fewer failures than this.
FEWEST_FAILURES_FOR_A_RATE = 5
# Fewer spells of failure than this are outages, which other codes report.
FEWEST_SPELLS = 4
# A job that always failed now and then must fail this many times as often.
RATE_FACTOR = 4
# It is over once the new rate would have brought this many failures, and none came: a chance of about 2%.
MISSING_FAILURES = 4
# An account has thousands of objects, so a shift must be less likely than this to be chance.
UNLIKELY_SHIFT = 1e-4
# It is high when it is less likely than this,
CERTAIN_SHIFT = 1e-8
# and this share of the runs fail, so that retries no longer hide it.
OFTEN = 0.25

# --- Volumes

# Five of each weekday are enough, and older weeks have drifted.
VOLUME_LOOKS_BACK = 35 * DAY
# With fewer of a weekday than this, one of them may mislead, so the other days have a say.
FEWEST_WEEKS = 3
# A feed that closes for a day is silent at least this long, with the nights on either side.
CLOSED_DAY = 36 * HOUR
# An hour counts for at most this many times the third busiest, since more was a backfill.
ONE_OFF_MULTIPLE = 3
# A usual volume takes this many hours with rows.
FEWEST_USUAL_HOURS = 5
# Under this share of a usual day's rows, what is missing is a slow night or an early close.
SMALLEST_SHORTFALL = 0.1
# The chance of one hiccup, one holiday or one busy day is never less than this.
ODD_EVENT = 0.02
# However even the past, one of its days is taken to have strayed, by this share of the usual amount in variance.
LEAST_SPREAD = 0.05
# A past day that adds this many times the variance of the others was a holiday or an outage.
FAR_OUT = 25.0
# Not so where fewer rows than this are usual.
FEW_ROWS = 30
# A daily batch of this share of its usual rows was cut short. Real holidays and storms stay just above it.
SLIVER = 0.05
# A shortfall or a spike, given how far the same hours strayed before, must be less likely than this to be chance.
UNLIKELY_SHORTFALL = 5e-4
# This long outlasts one thin day and the nights around it.
LONG_SHORTFALL = 42 * HOUR
# A month holds few stretches so long, and so each may be likelier.
UNLIKELY_LONG_SHORTFALL = 0.01
# A shortfall is high when less likely than this.
CERTAIN_SHORTFALL = 1e-5
# Otherwise it must be within this share of the rows that count as one, since holidays and storms come near the limit.
CLEARLY_SHORT = 0.8
# Rows that come twice still measure this many times the usual in a slow week.
SPIKE_FACTOR = 1.7
# A shorter rise is one busy day, or one backfill.
SHORTEST_SPIKE = 36 * HOUR
# After this long, more rows are the new volume.
SPIKE_BECOMES_USUAL = 7 * DAY
# One or two runs that write nothing may have had only rows that are rightly left out.
EMPTY_RUNS = 3
# A path has gone quiet if it brought this many files before a shortfall, and none since.
FILES_OF_A_PATH = 5

# --- A job's output against its input

# A job's past says how it behaves once it has written this often. A week holds this many nightly runs and a fault.
FEWEST_PAST_WRITES = 4
# New rows have waited too long after this many times the longest past wait, if the job writes at a steady pace,
STEADY_WAIT_FACTOR = 1.25
# or this many times if it does not, since one that filters out most rows sets a new record now and then,
UNEVEN_WAIT_FACTOR = 4.0
# and this much longer, as the hours of the two tables need not line up.
WAIT_MARGIN = 2 * HOUR
# The output is short at this share of what the input should have made, and doubled at this multiple.
SHORT_SHARE, DOUBLED_MULTIPLE = 0.7, 1.4
# Short of those, a lasting difference of this share is worth a look, and wakes nobody.
SLIGHT_SHARE = 0.1
# The rows that are missing or extra must be this many times the most that the two ever differed by before.
OVER_PAST_DIFFERENCES = 3.0
# Removing this share of a table is high. Less may be a purge that somebody runs now and then.
REMOVED_SHARE = 0.1

# --- Streaming channels
# Channels commit within seconds, so this long with only clean commits shows that the rejections have ended.
CLEAN_COMMITS_FOR = 30 * MINUTE
# The channel history lists no clean commit, so there it takes this long with no new row.
NO_REJECTION_FOR = 1 * DAY
# Once they have ended, fewer than this are the odd bad message.
FEW_REJECTED_ROWS = 100

# --- Slowdowns
# One or two long runs are an outlier.
SLOW_RUNS = 3
# What is usual takes this many earlier runs, or hours with runs. A week's collection of a daily job has no more.
FEWEST_USUAL_RUNS = 3
# A busy warehouse can double a run. This many times the usual is more than that,
SLOWDOWN_FACTOR = 3.0
# and it must add this much, since runs of seconds triple on a cold warehouse.
SLOWDOWN_MARGIN = 2 * MINUTE
# Long runs may recur every night or weekend, so the present spell must outlast any earlier one by this factor.
OUTLASTS_EARLIER_SPELLS = 1.5
# Queueing or a lock moved with a slowdown if it accounts for this share of the added time,
SHARE_OF_A_SLOWDOWN = 0.25
# and rows or spilled bytes did if they grew by this factor.
GROWTH_WITH_A_SLOWDOWN = 2.0

# --- Changes
# A statement that good runs have followed this many times is routine, and no reason for a fault.
SURVIVED = 2

# --- What belongs together

# A cause may be logged this much later than its effect.
ONSET_SLACK = MINUTE
# A shortfall upstream may show this much later than the one that it causes, as it takes some short hours to show.
SAME_ONSET = 3 * HOUR
# A reader that was failing for between these two times before its stream went stale has a fault of its own. Any less
# may be the staleness itself, and any more is long enough to have caused it.
FAILING_BEFORE_STALE = HOUR
FAILING_LONG_BEFORE_STALE = DAY
# Faults on one resource that began further apart than this, the longest usual schedule, are separate.
TOGETHER = DAY
# A busy warehouse or a service fault is shared only by this many objects,
CROWD = 3
# which began to fail within this long, as hourly jobs would.
AT_ONCE = 2 * HOUR
# A change is a suspect if it came up to this long before an onset, since the next run may be hours later,
CHANGE_BEFORE = 6 * HOUR
# or this long after, since an onset may be known only to the hour.
CHANGE_AFTER = HOUR

# --- Missed rows
# A run that starts this much later than a clock filter allows for is ordinary queueing, or an automatic retry.
LATE_RUN = 5 * MINUTE
# A consumer that stopped within this long of when the default extension implies its last read bears that default out.
STOPPED_AT_ITS_LAST_READ = DAY
# The slowest history view is three hours behind. Evidence that is older than this says nothing about now.
OLDEST_EVIDENCE = 4 * HOUR
