"""The options of the programs that guards care about, and of those that run other programs.

A group such as `r,R,recursive` lists synonyms. It ends in `=` if the option needs a value, or in `?` if one may be
attached. `*` says that the program accepts abbreviations, and `+` that options may start with a plus sign.
"""

SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "rbash", "fish", "csh", "tcsh"})
INTERPRETERS = frozenset({"python", "node", "deno", "bun", "tsx", "ts-node", "perl", "ruby", "php", "awk", "gawk"})
CONTAINER_PROGRAMS = frozenset({"docker", "docker-compose", "podman", "kubectl"})
SINGLE_DASH = frozenset(
    {"java", "javac", "go", "gofmt", "terraform", "tofu", "openssl", "ffmpeg", "gcc", "g++", "cc", "clang"}
    | {"xcodebuild", "sqlite3", "test", "[", "pwsh", "powershell"}
)
FIND_ACTIONS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})
# The tests that take a value.
FIND_TESTS = frozenset(
    """-amin -anewer -atime -cmin -cnewer -context -ctime -D -files0-from -fls -fprint -fprint0 -fprintf -fstype
    -gid -group -ilname -iname -inum -ipath -iregex -iwholename -links -lname -maxdepth -mindepth -mmin -mtime -name
    -path -perm -printf -regex -regextype -samefile -size -type -uid -used -user -wholename -xtype""".split()
)
SUBCOMMAND_ALIASES = {
    "docker container": "docker",
    "docker-compose run": "docker compose run",
    "docker-compose exec": "docker compose exec",
    "npm x": "npm exec",
}

_GNU = "* help version "
_OWNERS = _GNU + "R,recursive f,silent,quiet v,verbose c,changes no-preserve-root preserve-root reference= "
_COPIES = _GNU + "f,force i,interactive v,verbose t,target-directory= T,no-target-directory S,suffix= b backup? "
_SHELL = (
    "+ c s i l,login o= O= a b e f h k m n p r t u v x B C E H P T noprofile norc posix rcfile,init-file,-rcfile="
    " restricted verbose version help noediting"
)
_SU = _GNU + "c,command,session-command= s,shell= g,group= G,supp-group= l,login m,p,preserve-environment P,pty f,fast"
_UV = (
    "q,quiet v,verbose n,no-cache offline native-tls no-config no-progress directory= project= cache-dir= color="
    " config-file= p,python= h,help version "
)
_UV_RUN = _UV + (
    "w,with= with-editable= with-requirements= from= extra= all-extras no-extra= group= no-group= only-group= dev"
    " all-groups no-default-groups no-dev only-dev package= all-packages env-file= no-env-file isolated active no-sync"
    " locked frozen no-project exact no-editable m,module s,script index= default-index= i,index-url= U,upgrade"
    " extra-index-url= f,find-links= refresh reinstall prerelease= resolution= exclude-newer="
)
_NPX = "y,yes no p,package= c,call= q,quiet no-install w,workspace= workspaces prefix= bun silent"
_PACKAGES = (
    "g,global f,force D,save-dev dry-run prefix= C,dir= cwd= registry= F,filter= workspace= userconfig= loglevel="
    " tag= access= otp= cache= s,silent r,recursive"
)
_CONTAINER = (
    "d,detach i,interactive t,tty T,no-TTY e,env= env-file= u,user= w,workdir= privileged rm name= v,volume= mount="
    " p,publish= P,publish-all network,net= entrypoint= platform= l,label= m,memory= cpus= gpus= h,hostname= init"
    " restart= add-host= cap-add= cap-drop= device= pid= ipc= read-only security-opt= shm-size= tmpfs= pull= ulimit="
    " no-deps build service-ports remove-orphans q,quiet index= link= dns= expose= volumes-from= help"
)
_COMPOSE = "f,file= p,project-name= profile= env-file= project-directory="
_DOCKER = "H,host= c,context= config= l,log-level= D,debug"
_KUBECTL = (
    "n,namespace= context= kubeconfig= cluster= user= s,server= token= as= as-group= request-timeout= v= o,output="
    " l,selector= f,filename= c,container= A,all-namespaces i,stdin t,tty"
)
_GREP = (
    _GNU + "r,R,recursive e,regexp= f,file= i,ignore-case v,invert-match n,line-number l,files-with-matches"
    " A,after-context= B,before-context= C,context= m,max-count= include= exclude= exclude-dir="
)
_GIT_HISTORY = "S= G= L= n,max-count= grep= author= committer= since,after= until,before= format? pretty? output="
_PYTHON = "c= m= W= X= check-hash-based-pycs= V,version h,help"
_PIP = (
    "r,requirement= e,editable= i,index-url= extra-index-url= U,upgrade y,yes t,target= proxy= log= python= cache-dir="
)

OPTIONS = {
    # Files and disks
    "rm": _GNU
    + "r,R,recursive f,force d,dir i I interactive? v,verbose no-preserve-root preserve-root? one-file-system",
    "rmdir": _GNU + "p,parents v,verbose",
    "mkdir": _GNU + "p,parents m,mode= v,verbose",
    "cp": _COPIES + "r,R,recursive a,archive n,no-clobber l,link s,symbolic-link u update? remove-destination",
    "mv": _COPIES + "n,no-clobber u update?",
    "ln": _COPIES + "s,symbolic n,no-dereference r,relative",
    "install": _COPIES + "m,mode= o,owner= g,group= d,directory",
    "chmod": _OWNERS,
    "chown": _OWNERS + "h,no-dereference from=",
    "chgrp": _OWNERS + "h,no-dereference",
    "shred": _GNU + "f,force n,iterations= s,size= u,remove z,zero v,verbose",
    "truncate": _GNU + "s,size= r,reference= c,no-create",
    "tee": _GNU + "a,append i,ignore-interrupts",
    "head": _GNU + "n,lines= c,bytes=",
    "tail": _GNU + "n,lines= c,bytes= f,follow",
    "sort": _GNU + "o,output= k,key= t,field-separator= compress-program=",
    "sed": _GNU + "i,in-place? e,expression= f,file= n,quiet,silent E,r,regexp-extended",
    "cut": _GNU + "d,delimiter= f,fields= c,characters= b,bytes=",
    **dict.fromkeys(("awk", "gawk"), "F,field-separator= v,assign= f,file= i,include="),
    "paste": _GNU + "d,delimiters= s,serial",
    "join": _GNU + "t= o= e= j= a= v=",
    "column": _GNU + "s,separator= o,output-separator= c,output-width= t,table",
    "diff": _GNU + "I,ignore-matching-lines= x,exclude= L,label= r,recursive",
    "yq": "i,inplace,in-place",
    "unzip": "d= x= P=",
    "grep": _GREP,
    "egrep": _GREP,
    "rg": "r,replace= T,type-not= e,regexp= f,file= g,glob= t,type="
    " A,after-context= B,before-context= C,context= m,max-count= pre=",
    "tar": _GNU
    + "c,create x,extract,get t,list f,file= C,directory= z,gzip v,verbose P,absolute-names remove-files exclude="
    " T,files-from= I,use-compress-program= to-command= checkpoint? checkpoint-action=",
    "rsync": "r,recursive a,archive v,verbose n,dry-run e,rsh= delete,del exclude= include= remove-source-files",
    "find": "",
    "dd": "",
    "crontab": "r l e u=",
    "systemctl": _GNU + "f,force H,host= M,machine= t,type= p,property= s,signal= user now",
    # Network
    "curl": "* X,request= d,data= data-binary= data-raw= data-ascii= data-urlencode= json= F,form= form-string="
    " T,upload-file= o,output= O,remote-name output-dir= H,header= u,user= x,proxy= K,config= k,insecure L,location"
    " s,silent S,show-error f,fail I,head i,include G,get A,user-agent= b,cookie= c,cookie-jar= e,referer= m,max-time="
    " w,write-out= D,dump-header= url= connect-timeout= retry= resolve= connect-to= unix-socket= v,verbose noproxy="
    " max-redirs= retry-delay= retry-max-time= limit-rate= r,range= C,continue-at= cacert= E,cert= key= proto=",
    "wget": _GNU
    + "O,output-document= o,output-file= P,directory-prefix= i,input-file= q,quiet r,recursive post-data= post-file="
    " body-data= body-file= method= header= U,user-agent= T,timeout= t,tries= e,execute="
    " limit-rate= w,wait= l,level= max-redirect=",
    "scp": "r P= i= o= F= J= S= c= l=",
    # Version control and packages
    "git": "C= c= git-dir= work-tree= namespace= config-env= exec-path? attr-source= super-prefix= shallow-file="
    " p,paginate P,no-pager bare no-optional-locks no-replace-objects literal-pathspecs",
    "git push": "* f,force force-with-lease? force-if-includes d,delete mirror all tags prune n,dry-run u,set-upstream"
    " no-verify o,push-option= repo= receive-pack,exec= q,quiet v,verbose follow-tags",
    "git reset": "* hard soft mixed merge keep q,quiet p,patch",
    "git clean": "* f,force d x X n,dry-run i,interactive e,exclude= q,quiet",
    "git checkout": "* f,force b= B= p,patch t,track ours theirs q,quiet orphan= detach",
    "git switch": "* f,force,discard-changes c,create= C,force-create= d,detach",
    "git restore": "* S,staged W,worktree s,source= p,patch",
    "git branch": "* d,delete D f,force m,move M a,all r,remotes l,list v,verbose u,set-upstream-to=",
    "git tag": "* d,delete f,force a,annotate m,message= F,file= l,list",
    "git commit": "* m,message= F,file= a,all amend n,no-verify author= date= C,reuse-message= fixup= s,signoff",
    "git stash": "* m,message= u,include-untracked a,all",
    "git rm": "* r,recursive f,force cached n,dry-run",
    **dict.fromkeys(("git log", "git show", "git diff", "git rev-list"), _GIT_HISTORY),
    "git add": "* A,all f,force u,update p,patch n,dry-run",
    "git rebase": "* i,interactive x,exec= onto= abort continue skip",
    "git config": "* global system local f,file= l,list get get-all get-regexp unset unset-all e,edit",
    "git clone": "* b,branch= depth= c,config= u,upload-pack= o,origin=",
    "git fetch": "* f,force p,prune all depth= upload-pack=",
    "git submodule": "q,quiet recursive",
    "git bisect": "",
    "gh": "input= R,repo= X,method= f,raw-field= F,field= H,header= t,title= b,body= q,jq= y,yes",
    "npm": _PACKAGES + " w=",
    "pnpm": _PACKAGES,
    "yarn": _PACKAGES,
    "pip": _PIP,
    "pip3": _PIP,
    "cargo": "Z= C= config= color= manifest-path= p,package= registry= token= n,dry-run",
    "make": "C,directory= f,file,makefile= j,jobs? n,dry-run",
    "docker": _DOCKER + " f,force a,all",
    "podman": _DOCKER + " f,force a,all",
    "docker compose": _COMPOSE + " v,volumes",
    "docker-compose": _COMPOSE + " v,volumes",
    **dict.fromkeys(("docker compose rm", "docker-compose rm"), "f,force s,stop v,volumes"),
    "kubectl": _KUBECTL,
    "helm": "n,namespace= kube-context= kubeconfig= f,values= set= set-string=",
    "aws": "profile= region= endpoint-url= output= query= recursive",
    "pulumi": "s,stack= C,cwd= y,yes",
    "gcloud": "project= account= configuration= format= q,quiet",
    "psql": "* c,command= f,file= d,dbname= h,host= p,port= U,username=",
    "mysql": "e,execute= h,host= P,port= u,user= p,password? D,database=",
    # Interpreters
    **dict.fromkeys(SHELLS, _SHELL),
    "python": _PYTHON,
    "node": "e,eval= p,print= r,require= import= v,version c,check test h,help",
    "perl": "e= E= I= M? m? i? F? v",
    "ruby": "e= I= r= C= v,version",
    "php": "r= f= d= c= v,version",
    # Programs that run others
    "sudo": _GNU
    + "u,user= g,group= h,host= p,prompt= C,close-from= D,chdir= R,chroot= r,role= t,type= T,command-timeout="
    " U,other-user= A,askpass b,background B,bell E preserve-env? e,edit H,set-home i,login K,remove-timestamp"
    " k,reset-timestamp l,list n,non-interactive N,no-update P,preserve-groups S,stdin s,shell v,validate V",
    "doas": "u= C= a= n s L",
    "pkexec": "user= disable-internal-agent keep-cwd",
    "su": _SU,
    "runuser": _SU + " u,user=",
    "env": _GNU
    + "i,ignore-environment 0,null u,unset= C,chdir= S,split-string= a,argv0= P= v,debug block-signal? default-signal?"
    " ignore-signal?",
    "xargs": _GNU
    + "0,null a,arg-file= d,delimiter= E= e,eof? I= i,replace? J= L= l,max-lines? n,max-args= P,max-procs= o,open-tty"
    " p,interactive r,no-run-if-empty s,max-chars= t,verbose x,exit process-slot-var=",
    "parallel": "j,jobs= n,max-args= N= I= a,arg-file= k,keep-order 0,null X m bar eta progress halt= will-cite",
    "timeout": _GNU + "k,kill-after= s,signal= p,preserve-status f,foreground v,verbose",
    "time": _GNU + "p,portability f,format= o,output= a,append v,verbose q,quiet l",
    "nice": _GNU + "n,adjustment=",
    "ionice": _GNU + "c,class= n,classdata= t,ignore p,pid=",
    "chrt": _GNU + "f,fifo r,rr o,other b,batch i,idle R,reset-on-fork v,verbose",
    "taskset": _GNU + "c,cpu-list a,all-tasks",
    "stdbuf": _GNU + "i,input= o,output= e,error=",
    "setsid": _GNU + "c,ctty f,fork w,wait",
    "nohup": _GNU,
    "chroot": _GNU + "userspec= groups= skip-chdir",
    "flock": _GNU
    + "s,shared x,e,exclusive u,unlock n,nonblock,nb w,wait,timeout= E,conflict-exit-code= o,close F,no-fork",
    "unshare": _GNU + "m mount? u uts? i ipc? n net? p pid? U user? C cgroup? f,fork r,map-root-user mount-proc?",
    "nsenter": _GNU + "t,target= a,all m,mount? u,uts? i,ipc? n,net? p,pid? U,user?",
    "strace": "f c C t T r v y q e= o= p= s= u= E= P=",
    "ltrace": "f c S e= o= p= s=",
    "valgrind": "q,quiet v,verbose",
    "caffeinate": "d i m s u t= w=",
    "xvfb-run": "a,auto-servernum s,server-args= n,server-num= e,error-file=",
    "sshpass": "p= f= d= e P= v",
    "command": "p v V",
    "exec": "a= c l",
    "watch": _GNU
    + "n,interval= d,differences? t,no-title b,beep e,errexit g,chgexit c,color x,exec p,precise w,no-wrap q,equexit=",
    "script": _GNU + "c,command= a,append e,return f,flush q,quiet",
    "ssh": "4 6 A a C f G g K k M N n q s T t V v X x Y y B= b= c= D= E= e= F= I= i= J= L= l= m="
    " O= o= p= Q= R= S= W= w=",
    "busybox": "list help",
    "trap": "l p",
    "hash": "p= r",
    "enable": "f=",
    "compgen": "C= W= F=",
    "at": "f= q= t=",
    "mapfile": "C= c= d= n= O= s= u=",
    "readarray": "C= c= d= n= O= s= u=",
    "uv": _UV,
    "uv run": _UV_RUN,
    "uv tool": _UV,
    "uv tool run": _UV_RUN,
    "uvx": _UV_RUN,
    "npx": _NPX,
    "bunx": _NPX,
    "npm exec": _NPX,
    "pnpm exec": "r,recursive parallel c,shell-mode",
    "pnpm dlx": "package= c,shell-mode s,silent",
    "yarn exec": "",
    "yarn dlx": "p,package= q,quiet",
    "poetry": "C,directory= P,project= q,quiet v,verbose n,no-interaction",
    "poetry run": "C,directory= P,project= q,quiet v,verbose n,no-interaction",
    "pipenv run": "",
    "pdm run": "p,project= v,verbose",
    "hatch run": "",
    "pipx run": "spec= python= no-cache q,quiet",
    "bundle exec": "",
    "direnv exec": "",
    "rustup run": "install",
    **dict.fromkeys(
        ("conda run", "mamba run", "micromamba run"), "n,name= p,prefix= cwd= no-capture-output,live-stream v,verbose"
    ),
    **dict.fromkeys(
        ("docker run", "docker exec", "podman run", "podman exec", "docker compose run", "docker compose exec"),
        _CONTAINER,
    ),
    "kubectl exec": _KUBECTL,
}
