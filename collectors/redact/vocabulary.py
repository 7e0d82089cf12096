"""Words that say what a command does, whichever program it runs."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Kept wherever a secret is not expected. Default passwords (admin, root, postgres) are left out.
COMMON = _words("""
    .env .git .gitignore .venv Dockerfile Gemfile LICENSE Makefile README account activate add all
    always analyze api app apply apps archive assets attach audit auth auto backup bench benchmark
    bin bootstrap branch build bump bundle cache cancel cat check checkout ci clean cleanup clear
    client clone close cluster commit compile completion compose config configure connect console
    container convert copy count cover coverage cp create current daemon data db debug delete deploy
    deps describe destroy dev development diff disable dist doc docs doctor done down download drop
    dry-run dump e2e edit enable env error eval events examples exec explain export failed false
    fetch find fix fmt format freeze functions gen generate get graph health help history image
    images import index info init inspect install integration job jobs json kill kv latest launch
    lib link lint list load local lock log login logout logs ls main makemigrations merge migrate
    migration migrations mod monitor move network never new no node_modules none off ok on oneline
    open outdated output pack package packages ping plan plugin pods preview print probe prod
    production profile project projects propose prune ps publish pull push put query read rebuild
    refresh release reload remote remove rename render replay report reset restart restore resume rm
    rollback run runserver save scan schema scripts sdist search secrets seed send serve server
    service services set setup shell show sign src stack staging start stats status stop submit sync
    tag tail target task test tests tidy tool trace true typecheck uninstall unit unlink unset up
    update upgrade upload use validate verbose verify version view volume wait warn warnings watch
    web wheel whoami worker workspace write yaml yes
""")
# Long options that take no value. So does any that begins `--no-`.
FLAGS = _words("""
    abort all all-features all-files all-namespaces all-targets allow-empty amend apply archive
    break-system-packages build cached cask check ci clean color compressed continue cov coverage
    debug decorate delete delete-branch detach dev diff dry-run editable exact exclude-standard fail
    ff-only files-with-matches fix fixed-strings follow force force-recreate force-reinstall
    force-with-lease frozen frozen-lockfile global graph hard head headless help hidden ignore-case
    ignore-missing-imports ignore-scripts include-untracked init insecure install interactive json
    legacy-peer-deps lib line-number list local location locked log-failed mixed name-only
    name-status now numstat offline oneline others parents patch porcelain pre prefer-offline pretty
    privileged production progress prune quiet raw-output rebase recurse-submodules recursive
    release reload remove-orphans reverse rm save save-dev save-exact set-upstream short show-error
    show-toplevel silent soft squash staged stat strict system tags track tty unset update upgrade
    verbose version wait watch write yes
""")
# Long options whose value is a file, a package, a ref, a host or a number.
NAMING = _words("""
    app arch backend base bin branch bucket chart cluster config configuration connect-timeout
    container context cov-report cwd database depth dest destination dir directory example exclude
    extra features file filter format glob group host hostname ignore image include jobs lang
    language limit log-level manifest-path max-count max-depth max-time max-warnings maxfail mode
    model module name namespace network onto out outdir outfile output package path platform port
    prefix preset profile project python ref region repo reporter requirement resource-group retry
    scheme service since sort source stack-name state tag tail target tb threads timeout type until
    volume workdir workers workspace zone
""")
# Long options whose value is an address, with or without a scheme.
ADDRESSING = _words("endpoint endpoint-url extra-index-url index-url proxy registry server url")
# Long options whose value is `name=value`.
SETTING = _words("build-arg define env from-literal label set set-string var")
EXTENSIONS = _words("""
    apk bash bin bz2 c cc cfg cjs conf cpp crt cs csproj css csv dart db deb dmg docx env ex exs gif
    go gradle gz h hpp html ini ipynb jar java jpeg jpg js json jsonl jsx kt lock log lua md mjs mp3
    mp4 nupkg o out p12 parquet patch pdf pem php pl plist png proto pub py rb rpm rs rst scss sh
    sln sock sql sqlite svg swift tar tex tf tfvars tgz toml ts tsv tsx txt vue wasm wav webp whl
    xcodeproj xcworkspace xlsx xml xz yaml yml zip
""")
ROOTS = _words("""
    Applications Library System Users Volumes app bin data dev etc home lib media mnt nix opt
    private proc root run sbin srv sys tmp usr var work workspace workspaces
""")
# What a failing program says.
PROSE = _words("""
    a access address allowed an and are argument at bad bash be been blocked by call can cannot
    command connection could create denied directory does environment exception execute exist exists
    exit expected fatal file for found from has have hook host in input interpreter invalid is it
    last line missing module most must name named not of only operation option or path permission
    permitted read-only reach recent refused required resolve sh socket such syntax system the this
    timed timeout to traceback unable unexpected unknown unreachable usage variable warning was with
""")
