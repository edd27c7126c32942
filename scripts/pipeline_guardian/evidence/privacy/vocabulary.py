"""The words that error messages are made of. Any other word may be a customer's value."""

import re

from pipeline_guardian.evidence.privacy.error_forms import EVERY_FORM
from pipeline_guardian.model.patterns import regex


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SQL_WORDS = _words(
    """ACCESS ACCOUNT ADAPTIVE AGGREGATION ALL ALTER AND APPEND_ONLY APPLY ARRAY AS ASOF AUTO BEGIN BETWEEN BIGINT
    BINARY BOOLEAN BY CALL CASE CAST CHANGES CHAR CHECK CLONE COLUMN COMMIT CONTINUE COPY CREATE CROSS CSV CURRENT_DATE
    CURRENT_ROLE CURRENT_TIMESTAMP CURRENT_USER CURSOR DATABASE DATE DATETIME DECIMAL DECLARE DEFAULT DELETE DISTINCT
    DOUBLE DOWNSTREAM DROP DYNAMIC ELSE END EOF ESCAPE EVOLVE EXCEPT EXCEPTION EXECUTE EXISTS EXPRESSION_ERROR EXTERNAL
    FALSE FIXED FLATTEN FLOAT FOR FROM FULL FUNCTION GEOGRAPHY GEOMETRY GRANT GROUP HAVING ICEBERG IF IMMEDIATE IN
    INCREMENTAL INNER INSERT INT INTEGER INTERSECT INTO IS JOIN JSON LATERAL LEFT LET LIKE LIMIT MANAGED MAP MASKING
    MATCHED MERGE MINUS MONITOR NOT NULL NUMBER NUMERIC OBJECT ON ON_ERROR OPERATE OR ORDER OUTER OVER OWNERSHIP PIPE
    POLICY PROCEDURE PROJECTION QUALIFY RANDOM REAL REFERENCES REPLACE RETURN RIGHT ROLLBACK ROW SCHEMA SELECT SET SHOW
    SKIP_FILE STAGE STATEMENT_ERROR STREAM STRING TABLE TAG TASK TEMPORARY TEXT THEN TIME TIMESTAMP TIMESTAMP_LTZ
    TIMESTAMP_NTZ TIMESTAMP_TZ TRUE TRUNCATE UNION UPDATE USAGE USE USING VALUES VARCHAR VARIANT VECTOR VIEW WAREHOUSE
    WHEN WHERE WITH"""
)
# These are printed however they are capitalised, so none may be a common name.
_TECHNICAL = _words(
    """a abort about above accept acceptable action active actual add address admin administrator after again against
    aggregate alert algorithm alias allow already also always amazon ambiguous amt an annotation anonymous another any
    api append application archive arg argument arithmetic arn assert assertion assign assume async at attempt attr
    attribute audit auth authenticate authentication authorization authorize autocommit automatic available avro aws
    azure back backend background bad balance base batch be because been before being below big bigquery bind blob block
    body bool both bound branch broken bucket buffer build bulk busy but byte bytearray cache calculate callable
    callback caller can cancel cannot capacity catalog catch cause cd cdc cert certificate change channel character
    checksum child chunk class classify clause clean clear client close cloud cluster cmd cnt code codec codepoint col
    collect collection com command compare comparison compatible compilation compile compiler complete compress
    compression compute concat concatenate concatenation concurrent condition conditional config configuration configure
    confirm conflict connect connection connector consider console const constraint constructor consume contact contain
    container content context conversion convert cookie core coroutine correct correlated corrupt cortex could count
    credential credit crm cron csv current custom customer cycle daily data dataframe dataset datetime day db dbt ddl
    deadline deadlock debug decimal decode decrypt define definition delimiter deliver delivery delta denied deny
    dependency dependent deploy deprecate describe description descriptor deserialize destination detail detect dict
    dictionary did different digest dim dimension directory disable disk divide division dml dns do document does domain
    download driver dt dtype due duplicate during each either element email embed empty enable encode encounter encrypt
    encryption endpoint enough ensure entity entry enum env environment erp err errno error errorhandler etl eval
    evaluate event every exceed executable execution exhaust exist exit expect expire export expression extra extract
    fail failure fatal feature fetch field file filename filter final finalizer find finish first fix fk folder
    forbidden foreign format found frame ftp func gateway gcp gcs geo get give global google graph gz gzip had halt
    handle handler handshake has hash hashable have header help here history host hostname hour how however html http
    https iam id idempotency identifier identity ids ignore illegal immutable implement import include incomplete
    inconsistent incorrect index indices inf info information ingest init initial initialize input instance instantiate
    instead insufficient integration integrity interface internal interpreter interrupt invalid invocation invoice
    invoke io ip iso issue it item iterable iteration iterator its java javascript jdbc job jwt kafka key keyword kill
    kms kwarg label lag lambda lang language large last later len length level lib library line list literal llm load
    loader lob local locale localhost locate location lock log login look lookup loop lost ltz mail main make malformed
    manifest manual many materialized max maximum memory message metadata method mfa microsoft migration min minimum
    minute mismatch miss mode model modify module more most move msg multi multipart multiple multistmt must mutable
    mysql name namespace nan native ndarray ndjson need negative neither nested net network never new next no node non
    none nor note nothing notification notify now ntz nullable num numpy oauth occur odbc of off offset ok old once one
    only opcode open operand operation operational operator optimize option or oracle orc org original os other our out
    output outside overflow overload owner package pandas param parameter parent parquet parse parser partial partition
    pass passphrase password path pattern payload payment pct pending perform period permission permit phone pickle
    pipeline pk please pointer pool port pos position positional post postgres postgresql precision precondition
    predecessor prefix prepare previous primary principal private privilege problem proc process product program
    property protocol provide provider proxy public publish push put pyarrow python qty quality query queue quota quote
    raise range rate raw reach read reader readonly ready reason receive recent recipient recognize reconciliation
    record recreate recursion recursive redact redirect reference refresh refuse regex region register reject relation
    release remote remove rename replica replication report repository repr request require reset resolve resource
    response rest restore result resume retention retrieve retry revoke role roll root rule run runtime s3 salesforce
    sas save scala scalar scale scan scd schedule scheme scope script sdk search second secondary secret secure security
    see self semantic send separator sequence serialize series server serverless service session setting sftp sha share
    should signature since single site size skip sku sla slow smtp snapshot snowflake snowpark snowpipe socket some
    something sort source space specify sql sqlcode sqlerrm sqlstate src ssh ssl stack stackstrace stacktrace stale
    start state statement status std stderr stdout step stg stop storage store str structure sts subclass subquery
    subscript subscriptable subscription substring subtype success such suffix support suspend sync syntax sys system
    target tcp temp template temporarily terminate test tgt than that the their there these they this thread threshold
    throw timedelta timeout timezone tls tmp to token too top topic total trace traceback track transaction transform
    transient transport travel trigger trim try ts tsv tuple two txt type tz udf udp udtf unable unary unauthorized
    unavailable uncaught uncompressed undefined under unexpected unhandled unhashable unicode unique unknown unless
    unload unprocessable unreachable unrecognized unsupported until up upload upsert upstream uri url urllib user utc
    utf utf8 util uuid valid validate validation value var variable verification verify version via violate violation
    volume vpc wait warehouse warn warning was watermark we webhook were what whether which while window within without
    wkb wkt work worker would wrap wrapper write wrong xlsx xml yaml yes you your zero zip zlib zone"""
)
# The prose of a procedure's own errors. It has no word for a person, a place, an illness, a belief or a colour.
_EVERYDAY = _words(
    """abandon able abnormal absent absolute abstract accessible accrual accurate achieve acknowledge acquire across act
    activate activation activity actually adapter addition additional adjust adjustment admission advance advise affect
    afterwards age agent ago agree agreement ahead align alignment alive allocate allocation allowance allowlist almost
    alone along alternative although ambiguity among amount analysis analytics analyze annual anomaly answer anymore
    anything anyway anywhere apart appeal appear applicable applicant appointment approach appropriate approval approve
    approximate arbitrary area around arrival arrive article aside ask assessment asset assignment associate association
    asynchronous attach attachment attention authority availability average avoid await award aware away axis backfill
    backlog backoff backslash backup backward bank bar barcode baseline basic basket became become began behavior
    behaviour behind believe belong beneficiary benefit beside best better beyond billing bit blacklist blank blocklist
    bonus book booked booking border borrower bottom bounce bound boundary box bracket brand breach break breaker bring
    broadcast broke broker bug built builtin bundle business buy buyer bypass cabin cadence calculation calendar came
    campaign cancellation candidate cap capture card cardholder cardinality care carrier carry cart cash category caught
    cell center central certain chain chained charge chargeback chart checkout checkpoint choice choose chosen circuit
    circular circumstance city claim claimant cleanup click clinic clock closure coerce coercion cohort collide
    collision colon combination combine come comma comment commission common communication company compatibility
    compliance component composite compound concurrency confirmation consecutive consent consignment consistency
    consistent constant construct construction consumer consumption continuation continuous contract contractor control
    convention conversation coordinate correction correspond corresponding cost counter country coupon courier course
    cover coverage crash creation criteria critical cumulative currency cut cutoff damage dashboard deactivate dead deal
    dealer debit debt decide decision declaration decline decorator decrease deduction dedup dedupe deduplicate
    deduplication deep defer degrade delay deletion delinquent demand denominator department departure depend deployment
    deposit depot depth derive design desire despite detection determine developer development deviation device
    diagnosis diff differ difference digit direct direction dirty disagree disallow disappear discard disconnect
    discount discover discrepancy dispatch display dispute distance distribute distribution diverge documentation doing
    done dose dot double down downgrade draft drain drift driver dry dump duration earlier earliest early edge edit
    effect effective eight elapse eligibility eligible elsewhere emit employee employer enclose encounter enforce engine
    enqueue enrich enrichment enrol enroll enrollment enter entire entitlement equal equipment equivalent escalate
    especially establish estimate evaluation even eventually ever everything evidence exact exam examine example
    exceedance excess excessive exchange exclude exclusive exercise exhaustion existence expand expansion expectation
    expedite expense experience expiration expiry explain explanation explicit exponent expose extend extension
    extraction facility fact factor fall fallback far fare fast fault faulty fee feed few fewer figure fill finalize
    finance financial fine finite fire firewall fiscal fit five flag flat flatten fleet flight flow flush follow forbid
    force forecast forever forget form formula forward four fraction fragment fraud free freeze freight frequency
    frequent fresh freshness front frozen fuel fulfil fulfill fulfillment fulfilment fund funding further future gap
    garbage gate gave general generate generation generator generic given go goes gone good goods got grade greater grew
    gross grow growth guarantee guard guest guide half hand hang happen hard head health healthy heap heartbeat heavy
    height held hidden hide hierarchy high higher highest hint hire historical hit hold holder home hook hop hotel
    hourly household huge hundred hung identical identify idle image imbalance impact implementation implicit imply
    important impossible improper inaccessible inactive inappropriate inbound inbox incident inclusive income incoming
    inconsistency increase increment indent indentation independent indicate indicator individual ineligible infer
    inference infinite infinity inherit inheritance initializer inject inline insecure insertion inside inspect install
    installation instruction insurance insure insured intake integral intend interaction interest intermediate
    intermittent interpret interval intervention introduce invariant inventory inverse investigate involve irrecoverable
    isolate issuer iterate iterative itself journal jump just keep kept kind knew know known lab lack land lane lapse
    larger largest late latency lateness latest latitude launch layer layout lead leak learner lease least leave ledger
    legacy legal lender less lesson let letter liability licence license licensee life lifetime lift light likely
    lineage link listen little live loader loan logic logical long longer longest longitude lookback lose loss lot low
    lower lowercase lowest loyalty machine made mailbox maintain maintenance major malfunction manage management manager
    mandate mandatory manner margin marked marker market marketing mart mask master mathematical matrix matter mature
    may maybe mean meaning meaningful meant measure measurement mechanism media medium meet member membership mention
    merchant met meter metric mid middle midnight might migrate million millisecond minor misconfigure misplace mistake
    mix mobile modification modulo moment money month monthly mortgage much mute mutual naive narrow natural navigate
    near nearest necessary negotiate newer newest newline night nightly nine nobody noise nonce nonexistent nonnegative
    nonzero normal normalize notation notice numerator numerical obsolete obtain occurrence odd offend offer office
    offline often older oldest omit onboard ongoing online onto operating opportunity opposite optimization optional
    ordinal ordinary organization origin originate orphan otherwise outage outbound outcome outdated outgoing outlier
    outstanding overall overdue overflow overlap overnight overridden override overrun overview overwrite own pack
    packet pad padding page pagination paid pair pallet panel paragraph parallel parcel parentheses parenthesis parity
    part participant particular partner party passenger passport past patch patient pause pay payable payee payer payout
    payroll peak peer penalty pension people per percent percentage performance permanent persist persistent person
    personal phase physical pick pickup piece pin ping pivot place placeholder placement plain plan plate platform
    player plugin plus point policyholder poll poor pop populate portal portfolio portion positive possible postal
    postcode posting postpone potential power practice precede precedence precheck precise predicate predict prediction
    prefer preference preflight premature premium preparation prerequisite prescription presence present preserve press
    prevent preview price pricing print prior priority probable probe proceed processor produce producer production
    profile progress prohibit project promo promote promotion prompt proof propagate proper proportion protect provision
    prune publication pull purchase purge purpose qualifier quantity quarantine quarter question quick quiet quit quorum
    ran rank rare rather rating ratio reachable readable readiness reading realm reasonable reattempt rebalance rebate
    rebuild rebuilt recalculate recall receipt receivable receiver recharge recheck recommend recompute reconcile
    reconnect recount recover recoverable recovery redeem redo reduce reduction redundant refer referential referral
    refetch refund regard regardless registration registry regression regular reimburse reindex reinitialize reissue
    rejection relate relationship relative relay relevant reload rely remain remainder reminder remittance removal
    render renew renewal rent rental reopen reorder repair repeat replacement replay replicate reply represent
    representation reprocess reproduce requeue requirement rerun resend reservation reserve reshape reside resident
    residual resize resolution respect respond responsible restart restrict restriction resubmission resubmit resync
    retail retain retire retriable retrieval retryable reuse revenue reversal reverse revert review revision revocation
    reward rewrite rider risk rollout rollup room rotate rotation round route routine row safe safety said salary sale
    same sample sanity satisfy saw say scenario scheduler scientific score screen screening seat section seek seem seen
    segment selection sell seller semicolon sender sense sensitive sensor sent sentence separate sequential serial
    serializable serve serviceable settle settlement setup seven several severe severity shadow shape shard sheet shift
    ship shipment shop shopper short shortage shortfall shown shrink shut shutdown side sign signal significant signup
    silent similar simple simultaneous sink situation six skew slash sleep slice slide slot small smaller smallest sms
    so soft software sold solution solve somebody someone soon sorry span spare spawn spec special specific
    specification specifier speed spell spend spent spike spill split sponsor spot spread stable staff staging staleness
    stall stamp stand standard startup static station statistic stay steady still stock stolen stood storefront straight
    strategy street strict strip strong structural stuck student study style subject submission submit subnet subscribe
    subscriber subsequent subset substitute subtask subtotal subtract succeed successful successor sufficient suggest
    suitable suite sum summarize summary supersede supervisor supplier supply suppose suppress sure surplus surround
    survey suspect suspension suspicious swap switch symbol symbolic synchronize synchronous tab tail take taken talk
    tariff tax taxpayer teacher team technical telemetry tell ten tenant term terminal termination territory them
    themselves therefore thing think third those though thousand three throttle through throughput thrown thus ticket
    tie tier tile till timeline timer title today together told tolerance tomorrow took tool topology touch toward trade
    trader traffic trail train transfer transformation transit transition translate transmission transmit traveler
    traverse treat tree trend trial trip trouble truncation trust truth tune tunnel turn twice typical typo unacceptable
    unaccounted unassigned unauthenticated unavailability unbalanced unblock unbound unbounded unchanged unclosed
    uncommitted undeclared undeliverable underflow underlying underscore understand understood undo unequal unexplained
    unfinished unhealthy unimplemented uninitialized uniqueness unit unlike unlink unlock unmapped unmatched unmet
    unnamed unordered unpack unpaid unparsable unparseable unparsed unposted unprocessed unquoted unreadable
    unreconciled unrecoverable unregistered unrelated unresolved unresponsive unsafe unseen unsent unset unsettled
    unsigned unspecified unstable unsubscribe unsuccessful unterminated untracked untrusted unusable unused unusual
    unverified upgrade upon upper uppercase urgent us usable useful username usual utility vacuum validator validity
    variance variation various vary vault vehicle vendor versus very virtual visible visit visitor void voucher waiter
    wake walk wallet want warranty waste watch way weak web website week weekday weekend weekly weight well went
    whatever whenever whereas whitelist whitespace who whole whom whose why wide width wildcard will wire wish withdraw
    withdrawal word workaround workflow workload workspace worse worth writable writer written wrote year yesterday yet
    yield"""
)
_IN_FORMS = frozenset(
    word.lower() for form in EVERY_FORM for word in re.findall(r"(?<![\\\w])[A-Za-z][A-Za-z0-9]{2,}", form.pattern)
)
_ANY_CASE = _TECHNICAL | _IN_FORMS | {word.lower() for word in SQL_WORDS}
_KNOWN = _ANY_CASE | _EVERYDAY
# Each ending, and what the word may have ended in without it.
_ENDINGS = (
    *(("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ied", "y"), ("ing", ""), ("ing", "e")),
    *(("ly", ""), ("ably", "able"), ("ibly", "ible"), ("ically", "ic")),
)
_CONTRACTION = regex(r"(?:(?<=can)'t|n't|'s)$")
_PARTS = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|.")
_SHORTEST_STEM = 3


def _is_among(words: frozenset[str], word: str) -> bool:
    word = _CONTRACTION.sub("", word.lower().replace("\u2019", "'").replace("won't", "will"))
    if word in words:
        return True
    for ending, restored in _ENDINGS:
        stem = word.removesuffix(ending)
        undoubled = stem[:-1] if stem[-1:] == stem[-2:-1] else stem  # as in "skipped"
        if stem != word and len(stem) >= _SHORTEST_STEM - len(restored) and {stem + restored, undoubled} & words:
            return True
    return False


def is_known_word(word: str) -> bool:
    return _is_among(_KNOWN, word)


def is_technical_word(word: str) -> bool:
    return _is_among(_ANY_CASE, word)


def is_made_of_known_words(text: str) -> bool:
    """Such as ON_ERROR, NoSuchKey or storage.objects.list."""
    pieces = [piece for piece in re.split(r"[_.:/$-]+", text) if piece]
    return all(
        is_known_word(piece) or (piece.isalpha() and all(map(_is_known_part, _PARTS.findall(piece))))
        for piece in pieces
    )


def _is_known_part(part: str) -> bool:
    return len(part) > 1 and is_known_word(part)
