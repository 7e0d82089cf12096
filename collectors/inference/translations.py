"""The errors that a sandbox causes, as glibc words them in other languages."""

# ruff: noqa: RUF001
from collectors.inference.phrases import Phrases

# fmt: off
TRANSLATIONS = {
    "Read-only file system": (
        "Das Dateisystem ist nur lesbar", "Sistema de ficheros de sólo lectura",
        "Système de fichiers accessible en lecture seulement", "File system in sola lettura",
        "読み込み専用ファイルシステムです", "읽기전용 파일 시스템",
        "Bestandssysteem is alleen-lezen", "System plików wyłącznie do odczytu",
        "Sistema de arquivos somente para leitura", "Файловая система доступна только для чтения",
        "Skrivskyddat filsystem", "Salt-okunur dosya sistemi",
        "Файлова система тільки для зчитування", "只读文件系统", "唯讀的檔案系統",
    ),
    "Operation not permitted": (
        "Die Operation ist nicht erlaubt", "Operación no permitida", "Opération non permise",
        "Operazione non permessa", "許可されていない操作です", "명령을 허용하지 않음",
        "Actie is niet toegestaan", "Operacja niedozwolona", "Operação não permitida",
        "Операция не позволена", "Operationen inte tillåten", "İşleme izin verilmedi",
        "Дію заборонено", "不允许的操作", "此項操作並不被允許",
    ),
    "Permission denied": (
        "Keine Berechtigung", "Permiso denegado", "Permission non accordée", "Permesso negato",
        "許可がありません", "허가 거부", "Toegang geweigerd", "Brak dostępu", "Permissão negada",
        "Отказано в доступе", "Åtkomst nekas", "Erişim engellendi", "Відмовлено у доступі",
        "权限不够", "拒絕不符權限的操作",
    ),
    "Network is unreachable": (
        "Das Netzwerk ist nicht erreichbar", "La red es inaccesible",
        "Le réseau n'est pas accessible", "La rete non è raggiungibile",
        "ネットワークに届きません", "네트워크가 접근 불가능합니다", "Netwerk is onbereikbaar",
        "Sieć jest niedostępna", "A rede está fora de alcance", "Сеть недоступна",
        "Nätverket kan inte nås", "Ağ erişilebilir durumda değil",
        "Не вдалося отримати доступ до мережі", "网络不可达", "無法接觸網路",
    ),
}
# fmt: on
ENGLISH = {phrase: english for english, phrases in TRANSLATIONS.items() for phrase in phrases}
phrases_in = Phrases(ENGLISH).found_in


def in_english(output: str) -> str:
    for phrase in phrases_in(output):
        output = output.replace(phrase, ENGLISH[phrase])
    return output
